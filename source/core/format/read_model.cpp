#include <cstring>
#include <numeric>

#include "core/base/error.hpp"
#include "core/format/attributes.hpp"
#include "core/format/header.hpp"
#include "core/format/model_file.hpp"
#include "core/graph/builder.hpp"
#include "core/graph/op_list.hpp"
#include "core/graph/packing.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl {
namespace {

FileHeader readHeader(const Bytes& file) {
    if (file.size == 0) invalid("the file is empty");
    FileHeader header;
    std::memcpy(static_cast<void*>(&header), file.data.get(), std::min(file.size, sizeof header));
    if (header.magic != FileHeader::kMagic) invalid("it is not a .minnow file (`minnow convert` makes one)");
    if (header.version != FileHeader::kVersion) {
        unsupported("it has format version {}, and this release reads version {}", header.version,
                    FileHeader::kVersion);
    }
    if (file.size < sizeof header || header.weightsOffset > file.size ||
        header.weightsBytes > file.size - header.weightsOffset) {
        invalid("the file is cut off after {} bytes", file.size);
    }
    if (header.weightsOffset < sizeof header || header.weightsOffset % Tensor::kAlignment != 0 ||
        header.graphBytes > header.weightsOffset - sizeof header || header.graphBytes >= FLATBUFFERS_MAX_BUFFER_SIZE) {
        invalid("the file's header is damaged");
    }
    return header;
}

TensorType typeOf(const schema::InputT& input) {
    TensorType type{loadType(input.type), {}};
    Sizes fixed;
    for (const auto& dim : input.shape) {
        if (dim->name.starts_with('?')) invalid("the name of a size may not start with \"?\"");
        if (dim->name.empty()) fixed.push_back(dim->size);
        type.shape.push_back(dim->name.empty() ? Dim(dim->size) : Dim::symbol(dim->name));
    }
    countOf(fixed);
    return type;
}

/// It stays in the file, unless that lies off the boundary which its elements need.
Tensor arrayOf(const schema::ConstantT& constant, const Bytes& file, const FileHeader& header) {
    const DataType type = loadType(constant.type);
    const uint64_t bytes = bytesFor(type, countOf(constant.sizes));
    if (constant.sizes.size() > kMaxRank || constant.offset % Tensor::kAlignment != 0 ||
        constant.offset > header.weightsBytes || bytes > header.weightsBytes - constant.offset) {
        invalid("a constant of shape {} lies outside the weights", toText(constant.sizes));
    }
    const std::byte* start = file.data.get() + header.weightsOffset + constant.offset;
    Tensor array = Tensor::borrowing(type, constant.sizes, {file.data, start}, file.mapped);
    const bool isAligned = reinterpret_cast<uintptr_t>(start) % std::max<int64_t>(bytesFor(type, 1), 4) == 0;
    return isAligned ? std::move(array) : array.expanded();
}

/// Replays a stored graph through a GraphBuilder, which checks what each node means.
class Reader {
public:
    Reader(const Bytes& file, const FileHeader& header, GraphBuilder builder)
        : file_(file), header_(header), builder_(std::move(builder)) {}

    /// The builder has the graph's inputs already.
    Graph read(const schema::GraphT& graph) {
        values_.resize(builder_.inputCount());
        std::iota(values_.begin(), values_.end(), 0);
        for (const auto& constant : graph.constants) values_.push_back(builder_.constant(tensorOf(*constant)));
        for (const auto& node : graph.nodes) readNode(*node);
        for (const auto& output : graph.outputs) builder_.output(output->name, valueAt(output->value));
        for (const auto& tensor : graph.tensors) builder_.name(tensor->name, valueAt(tensor->value));
        Graph result = builder_.finish();
        result.failure = graph.failure;
        removeDeadNodes(result);  // And with them the steps on the way to each widened weight.
        return result;
    }

private:
    ValueId valueAt(uint32_t number) const {
        if (number >= values_.size()) invalid("value {} is used before it is defined", number);
        return values_[number];
    }

    Tensor tensorOf(const schema::ConstantT& constant) const {
        if (!constant.packing) return arrayOf(constant, file_, header_);
        const auto part = [&](const schema::ConstantT* array) {
            return array ? std::make_shared<const Tensor>(arrayOf(*array, file_, header_)) : nullptr;
        };
        const schema::PackingT& packing = *constant.packing;
        return Tensor::packed({part(&constant), part(packing.scales.get()), part(packing.zeros.get()), packing.axis,
                               packing.block, packing.is_transposed});
    }

    void readNode(const schema::NodeT& node) {
        std::vector<ValueId> inputs;
        inputs.reserve(node.inputs.size());
        for (const uint32_t number : node.inputs) inputs.push_back(valueAt(number));
        Op op = loadAttributes(node.op);
        if (node.graphs.size() != subgraphsOf(op).size()) invalid("{} has the wrong number of graphs", nameOf(op));
        const auto subgraph = [&](size_t i) {
            return std::make_shared<const Graph>(
                Reader(file_, header_, builder_.subgraph(op, inputs)).read(*node.graphs[i]));
        };
        if (isA<If>(op)) op = If{subgraph(0), subgraph(1)};
        if (auto* loop = std::get_if<Loop>(&op)) loop->body = subgraph(0);
        builder_.setNames(node.names);
        for (const ValueId output : builder_.addNode(std::move(op), std::move(inputs))) values_.push_back(output);
    }

    const Bytes& file_;
    const FileHeader& header_;
    GraphBuilder builder_;
    std::vector<ValueId> values_;
};

}  // namespace

Graph readModel(const Bytes& file) {
    const FileHeader header = readHeader(file);
    const Bytes aligned = Bytes::copy({file.data.get() + sizeof header, static_cast<size_t>(header.graphBytes)});
    const auto* start = reinterpret_cast<const uint8_t*>(aligned.data.get());
    flatbuffers::Verifier verifier(start, header.graphBytes);
    if (!schema::VerifyModelBuffer(verifier)) invalid("the file's graph is damaged");

    const std::unique_ptr<schema::ModelT> model = schema::UnPackModel(start);
    GraphBuilder builder;
    for (const auto& input : model->graph->inputs) builder.input(input->name, typeOf(*input));
    Graph graph = Reader(file, header, std::move(builder)).read(*model->graph);
    expectBuilt(graph);
    for (const auto& entry : model->metadata)
        graph.metadata[entry->name.substr(0, entry->name.find('\0'))] = entry->text;  // C sees no more of a name.
    for (const auto& program : model->programs)
        graph.programs[program->key] = std::make_shared<const Tensor>(arrayOf(*program->bytes, file, header));
    return graph;
}

}  // namespace minnow::impl
