#include "core/schedule/schedule.hpp"

#include <algorithm>
#include <bit>

#include "core/schedule/layout_choice.hpp"

namespace minnow::impl {

std::vector<const TensorView*> Region::reads() const {
    std::vector<const TensorView*> all;
    for (const Input& input : inputs) {
        all.push_back(&input);
        for (const TensorView& operand : input.prologue.operands) all.push_back(&operand);
    }
    for (const TensorView& operand : epilogue.operands) all.push_back(&operand);
    return all;
}

std::string Region::name(std::string_view family) const {
    std::vector<std::string_view> words;
    const auto list = [&](const Expression& expression) {
        for (const Expression::Step& step : expression.steps) words.emplace_back(infoOf(step.function).name);
    };
    for (const Input& input : inputs) list(input.prologue);
    if (!isA<Elementwise>(op) || epilogue.steps.empty()) words.push_back(family);
    list(epilogue);
    return joined(words, "_");
}

Dim Region::flops() const {
    if (isA<Attention>(op)) {
        const Shape& q = inputs[0].layout.shape;
        const Shape& v = inputs[2].layout.shape;
        return product(std::span(q).first(3)) * v[2] * (q[3] + v[3]) * 2;
    }
    if (!isA<Conv, MatMul, Recurrent, RealFft>(op)) return 0;
    if (isA<Recurrent>(op)) return product(inputs[0].layout.shape) * 2 * output.layout.shape.back();
    if (const auto* fft = std::get_if<RealFft>(&op))
        return product(output.layout.shape) * 3 *
               static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(fft->length)));
    const Shape& weights = inputs[1].layout.shape;
    return product(output.layout.shape) * 2 *
           (isA<Conv>(op) ? product(std::span(weights).subspan(1)) : weights.end()[-2]);
}

double Region::bytes(const Bindings& bindings, const std::function<DataType(StorageId)>& storedType) const {
    const auto countOf = [&](const Layout& layout) {
        double count = 1;
        for (size_t axis = 0; axis < layout.rank(); ++axis) {
            if (layout.strides[axis] != 0) count *= static_cast<double>(layout.shape[axis].evaluate(bindings));
        }
        return count;
    };
    double total = 0;
    std::vector<const TensorView*> touched = reads();
    touched.push_back(&output);
    for (const TensorView* tensor : touched) {
        const bool isPicked = isA<Gather>(op) && tensor == inputs.data();
        total += countOf(isPicked ? output.layout : tensor->layout) * bitsOf(storedType(tensor->storage)) / 8;
    }
    return total;
}

TensorView Schedule::add(Storage::Kind kind, const TensorType& tensor, ValueId value, int64_t innermost,
                         int64_t lanes) {
    Shape padded = tensor.shape;
    if (!padded.empty()) padded[innermost] = divideUp(padded[innermost], lanes) * lanes;
    const Layout layout = layoutAround(tensor.shape, innermost, lanes);
    storages.push_back({kind, tensor.type, layout, product(padded), value});
    return {static_cast<StorageId>(storages.size() - 1), layout};
}

void Schedule::append(Region region) {
    const int index = static_cast<int>(regions.size());
    std::vector<const TensorView*> touched = region.reads();
    touched.push_back(&region.output);
    for (const TensorView* view : touched) {
        Storage& storage = storages[view->storage];
        if (storage.firstRegion < 0) storage.firstRegion = index;
        storage.lastRegion = index;
    }
    regions.push_back(std::move(region));
}

bool SegmentRequest::contains(NodeId node) const { return std::ranges::binary_search(nodes, node); }

const KvCache* SegmentRequest::kvCacheOf(ValueId value) const {
    const auto found = std::ranges::find_if(kvCaches, [&](const KvCache& one) {
        return one.past == value || one.present == value || std::ranges::count(one.between, value) > 0;
    });
    return found == kvCaches.end() ? nullptr : &*found;
}

std::vector<NodeId> SegmentRequest::readers(ValueId value) const {
    std::vector<NodeId> result = uses.consumers(value);
    std::erase_if(result, [&](NodeId id) { return isA<ShapeOf>(graph.nodes[id].op); });
    return result;
}

bool SegmentRequest::escapes(ValueId value) const {
    return uses.isOutput(value) || !std::ranges::all_of(readers(value), [&](NodeId id) { return contains(id); });
}

}  // namespace minnow::impl
