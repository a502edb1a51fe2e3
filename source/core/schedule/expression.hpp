#pragma once

#include "core/ops/scalar.hpp"
#include "core/tensor/data_type.hpp"
#include "core/tensor/layout.hpp"

namespace minnow::impl {

using StorageId = int32_t;

struct TensorView {
    StorageId storage = -1;
    Layout layout;
};

/// Scalar functions of one value, the anchor, and of further operands. The last step is the result; with no steps,
/// the anchor is.
struct Expression {
    struct Argument {
        enum class Kind : uint8_t { Anchor, Step, Operand, Literal };
        Kind kind = Kind::Anchor;
        DataType type = DataType::Float32;
        int index = 0;
        float real = 0;       ///< A literal that isHeldAsReal().
        int64_t integer = 0;  ///< Any other.
    };
    struct Step {
        Function function;
        DataType type;  ///< Of its result.
        std::vector<Argument> arguments;

        /// The type that it calculates in.
        DataType workingType() const;
    };

    std::vector<Step> steps;
    std::vector<TensorView> operands;  ///< Each is broadcast to the anchor's shape.

    /// `next` of this one's result.
    Expression then(const Expression& next) const;
    /// With `value` in the place of one operand. Neither has an anchor.
    Expression withOperand(int index, const Expression& value) const;
    /// Such as "sub(x, o0) exp(s0)": x is the anchor, o an operand and s a step.
    std::string text() const;

    /// The tensor as it is, as an expression without an anchor.
    static Expression reading(const TensorView& tensor, DataType type);
};

/// A kernel holds a float or a bool as a float32, and any other type as a 64-bit integer.
inline bool isHeldAsReal(DataType type) { return isFloat(type) || type == DataType::Bool; }

inline DataType heldType(DataType type) {
    if (isHeldAsReal(type)) return DataType::Float32;
    return type == DataType::UInt64 ? type : DataType::Int64;
}

}  // namespace minnow::impl
