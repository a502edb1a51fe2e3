// The part of ONNX's protobuf schema that the importer reads, as plain structs, and their parser: the first step of an
// import. Strings and weights are views into the file, which must outlive the structs. Each `fields` pairs ONNX's field
// numbers with the members, and test_onnx_tables.py compares those with the onnx package's.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/tensor/limits.hpp"

namespace minnow::impl::onnx {

/// An optional nested message, held on the heap. As in protobuf, one that is absent reads as an empty one.
template <class Message>
class Nested {
public:
    explicit operator bool() const { return !held_.empty(); }
    const Message* operator->() const { return &**this; }
    const Message& operator*() const {
        static const Message kEmpty{};
        return held_.empty() ? kEmpty : held_[0];
    }
    /// Returns the message for writing, and creates it if it is absent.
    Message& edit() { return held_.empty() ? held_.emplace_back() : held_[0]; }

private:
    std::vector<Message> held_;
};

/// A repeated field of weights that stays encoded in the file. Each run holds one or more whole numbers, as varints or
/// as little-endian floats. A packed field is normally one run, and an unpacked one has a run for each number.
template <class Number>
struct EncodedList {
    std::vector<std::string_view> runs;
};

struct StringStringEntryProto {
    std::string_view key, value;
    void fields(auto& at) { at(1, key)(2, value); }
};

struct TensorProto {
    std::string_view name;
    std::vector<int64_t> dims;
    int32_t dataType = 0, dataLocation = 0;
    std::optional<std::string_view> rawData;
    EncodedList<float> floatData;
    EncodedList<double> doubleData;
    EncodedList<uint64_t> int32Data, int64Data, uint64Data;
    std::vector<StringStringEntryProto> externalData;
    void fields(auto& at) {
        at(1, dims)(2, dataType)(4, floatData)(5, int32Data)(7, int64Data)(8, name)(9, rawData)(10, doubleData);
        at(11, uint64Data)(13, externalData)(14, dataLocation);
    }
};

struct SparseTensorProto {
    Nested<TensorProto> values, indices;
    std::vector<int64_t> dims;
    void fields(auto& at) { at(1, values)(2, indices)(3, dims); }
};

struct TensorShapeProto {
    struct Dimension {
        std::optional<int64_t> dimValue;
        std::string_view dimParam;
        void fields(auto& at) { at(1, dimValue)(2, dimParam); }
    };
    std::vector<Dimension> dim;
    void fields(auto& at) { at(1, dim); }
};

struct TypeProto {
    struct Tensor {
        int32_t elemType = 0;
        Nested<TensorShapeProto> shape;
        void fields(auto& at) { at(1, elemType)(2, shape); }
    };
    Nested<Tensor> tensorType;
    void fields(auto& at) { at(1, tensorType); }
};

struct ValueInfoProto {
    std::string_view name;
    TypeProto type{};
    void fields(auto& at) { at(1, name)(2, type); }
};

struct GraphProto;

struct AttributeProto {
    std::string_view name, refAttrName, s;
    std::optional<int32_t> type;
    float f = 0;
    int64_t i = 0;
    Nested<TensorProto> t;
    Nested<SparseTensorProto> sparseTensor;
    Nested<GraphProto> g;
    std::vector<float> floats;
    std::vector<int64_t> ints;
    std::vector<std::string_view> strings;
    void fields(auto& at) {
        at(1, name)(2, f)(3, i)(4, s)(5, t)(6, g)(7, floats)(8, ints)(9, strings);
        at(20, type)(21, refAttrName)(22, sparseTensor);
    }
};

struct NodeProto {
    std::string_view name, opType, domain, overload;
    std::vector<std::string_view> input, output;
    std::vector<AttributeProto> attribute;
    void fields(auto& at) { at(1, input)(2, output)(3, name)(4, opType)(5, attribute)(7, domain)(8, overload); }
};

struct GraphProto {
    std::vector<NodeProto> node;
    std::vector<TensorProto> initializer;
    std::vector<SparseTensorProto> sparseInitializer;
    std::vector<ValueInfoProto> input, output, valueInfo;
    void fields(auto& at) { at(1, node)(5, initializer)(11, input)(12, output)(13, valueInfo)(15, sparseInitializer); }
};

struct OperatorSetIdProto {
    std::string_view domain;
    int64_t version = 0;
    void fields(auto& at) { at(1, domain)(2, version); }
};

struct FunctionProto {
    std::string_view name, domain, overload;
    std::vector<std::string_view> input, output;
    std::vector<NodeProto> node;
    std::vector<OperatorSetIdProto> opsetImport;
    std::vector<AttributeProto> attributeProto;
    void fields(auto& at) {
        at(1, name)(4, input)(5, output)(7, node)(9, opsetImport)(10, domain)(11, attributeProto)(13, overload);
    }
};

struct ModelProto {
    int64_t irVersion = 0;
    Nested<GraphProto> graph;
    std::vector<OperatorSetIdProto> opsetImport;
    std::vector<StringStringEntryProto> metadataProps;
    std::vector<FunctionProto> functions;
    void fields(auto& at) { at(1, irVersion)(7, graph)(8, opsetImport)(14, metadataProps)(25, functions); }
};

/// Parses a ModelProto or a TensorProto. Returns false if the file is truncated, malformed or over protobuf's 2 GiB.
/// Throws if the messages nest too deeply, or if their structs would take more memory than the limits allow.
template <class Message>
bool parseProto(std::string_view file, Message& message, const ModelLimits& limits = {});

/// Sorts the nodes of every graph and function. Nodes that are already in order keep it, and a cycle is an error.
void sortNodes(ModelProto& model);

}  // namespace minnow::impl::onnx
