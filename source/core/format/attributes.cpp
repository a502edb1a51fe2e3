#include "core/format/attributes.hpp"

#include <tuple>

#include "core/base/error.hpp"

namespace minnow::impl {
namespace {

/// The schema's table for each alternative of Op, in the order of both.
using Tables = std::tuple<schema::ElementwiseT, schema::ReshapeT, schema::TransposeT, schema::SliceT, schema::ExpandT,
                          schema::ConcatT, schema::PadT, schema::GatherT, schema::ReduceT, schema::MatMulT,
                          schema::ConvT, schema::PoolT, schema::ShapeOfT, schema::NonZeroT, schema::IfT>;
static_assert(std::tuple_size_v<Tables> == std::variant_size_v<Op>);
static_assert(static_cast<int>(schema::DataType::MAX) == static_cast<int>(kLastDataType));

// Each link() pairs the fields of an op with those of its table. One list serves both directions.

void link(auto copy, Window& op, schema::WindowT& table) {
    copy(op.strides, table.strides);
    copy(op.dilations, table.dilations);
    copy(op.pads, table.pads);
    copy(op.padding, table.padding);
    copy(op.roundUp, table.round_up);
    copy(op.channelsLast, table.channels_last);
}

void link(auto copy, Window& op, std::unique_ptr<schema::WindowT>& table) {
    if (!table) table = std::make_unique<schema::WindowT>();
    link(copy, op, *table);
}

void link(auto copy, Elementwise& op, schema::ElementwiseT& table) {
    copy(op.function, table.function);
    copy(op.castTo, table.cast_to);
}

void link(auto copy, Slice& op, schema::SliceT& table) {
    copy(op.axes, table.axes);
    copy(op.steps, table.steps);
}

void link(auto copy, Reduce& op, schema::ReduceT& table) {
    copy(op.kind, table.kind);
    copy(op.axes, table.axes);
    copy(op.keepDims, table.keep_dims);
}

void link(auto copy, Conv& op, schema::ConvT& table) {
    link(copy, op.window, table.window);
    copy(op.groups, table.groups);
}

void link(auto copy, Pool& op, schema::PoolT& table) {
    link(copy, op.window, table.window);
    copy(op.kind, table.kind);
    copy(op.kernel, table.kernel);
}

void link(auto copy, Reshape& op, schema::ReshapeT& table) { copy(op.zeroKeepsSize, table.zero_keeps_size); }
void link(auto copy, Transpose& op, schema::TransposeT& table) { copy(op.permutation, table.permutation); }
void link(auto copy, Concat& op, schema::ConcatT& table) { copy(op.axis, table.axis); }
void link(auto copy, Pad& op, schema::PadT& table) { copy(op.mode, table.mode); }
void link(auto copy, Gather& op, schema::GatherT& table) { copy(op.axis, table.axis); }

template <class Table>
    requires std::is_empty_v<Table>
void link(auto /*copy*/, auto& /*op*/, Table& /*table*/) {}

struct Save {
    template <class Field, class Stored>
    void operator()(const Field& field, Stored& stored) const {
        stored = static_cast<Stored>(field);
    }
    void operator()(Function function, std::string& name) const { name = infoOf(function).name; }
};

struct Load {
    template <class Field, class Stored>
    void operator()(Field& field, const Stored& stored) const {
        if constexpr (std::is_enum_v<Stored>) {
            if (stored > Stored::MAX) unsupported("it uses an unknown type or mode, {}", static_cast<int>(stored));
        }
        field = static_cast<Field>(stored);
    }
    void operator()(Function& function, const std::string& name) const {
        for (int i = 0; i < kFunctionCount; ++i) {
            function = static_cast<Function>(i);
            if (name == infoOf(function).name) return;
        }
        unsupported("it uses an unknown function, \"{}\"", name);
    }
};

template <size_t I = 0>
void store(Op& op, schema::OpUnion& stored) {
    if constexpr (I < std::variant_size_v<Op>) {
        if (op.index() != I) return store<I + 1>(op, stored);
        std::tuple_element_t<I, Tables> table;
        link(Save{}, std::get<I>(op), table);
        stored.Set(std::move(table));
    }
}

template <size_t I = 0>
Op load(const schema::OpUnion& stored) {
    if constexpr (I < std::variant_size_v<Op>) {
        using Table = std::tuple_element_t<I, Tables>;
        if (stored.type != schema::OpUnionTraits<Table>::enum_value) return load<I + 1>(stored);
        std::variant_alternative_t<I, Op> op;
        link(Load{}, op, *static_cast<Table*>(stored.value));
        return op;
    } else {
        unsupported("it uses an unknown op, number {}", static_cast<int>(stored.type));
    }
}

}  // namespace

schema::OpUnion storeAttributes(Op op) {
    schema::OpUnion stored;
    store(op, stored);
    return stored;
}

Op loadAttributes(const schema::OpUnion& stored) { return load(stored); }

DataType loadType(schema::DataType stored) {
    DataType type{};
    Load{}(type, stored);
    return type;
}

}  // namespace minnow::impl
