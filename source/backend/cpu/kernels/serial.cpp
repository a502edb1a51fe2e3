// The ops whose steps depend on each other. One task works on dense tensors, in the type that kernels hold them in,
// and copies those that are not so already.

#include <cmath>
#include <numeric>
#include <utility>

#include "backend/cpu/kernels/creators.hpp"
#include "backend/cpu/prologue.hpp"
#include "core/ops/shape_rules.hpp"
#include "core/reference/kernels.hpp"

namespace minnow::impl::cpu {
namespace {

using reference::Lines;

struct Dense {
    Matrix elements;
    const Sizes& sizes;
};

/// The inputs, then the result. Except in a Scatter, `spare` has an int64 for each element of the first.
using Compute = void(const Site& site, std::span<const Dense> tensors, int64_t* spare);

class SerialKernel final : public Kernel {
public:
    SerialKernel(const Site& site, std::string_view family, Compute* compute, std::vector<Placed> inputs)
        : Kernel(site.region.name(family)),
          site_(site),
          compute_(compute),
          inputs_(std::move(inputs)),
          output_(site),
          result_(output_.follow({-1, Layout::dense(site.region.output.layout.shape)})) {}

    Work resize(const Bindings& bindings, int /*parts*/) override {
        output_.resizeFlat(bindings);
        copies_.clear();
        spare_ = output_.scratch();
        const auto add = [&](const Placed& tensor, DataType type, bool isFinal) {
            const Layout& layout = tensor.layout;
            const Walk walk({layout}, axesOf(layout.rank()), bindings);
            const bool isDense = walk.stretch() == walk.count() && walk.stride(0) == 1;
            const bool staysPut = isFinal && isDense && type == heldType(type);
            copies_.push_back({walk, evaluate(layout.shape, bindings), tensor.storage, layout.offset.evaluate(bindings),
                               staysPut ? kNoCopy : spare_, heldType(type)});
            if (!staysPut) spare_ += 2 * divideUp(bytesFor(heldType(type), walk.count()), sizeof(int64_t));
        };
        const Region& region = site_.region;
        for (const Placed& input : inputs_) add(input, site_.schedule.typeOf(input), true);
        add(region.output, region.type, region.epilogue.steps.empty());
        tensors_.reserve(copies_.size());
        const int64_t forCompute = isA<Scatter>(region.op) ? 0 : copies_[0].walk.count();
        return {1,
                spare_ + 2 * std::max(forCompute, copies_.back().place == kNoCopy ? 0 : copies_.back().walk.count())};
    }

    void run(int64_t /*task*/, Addresses addresses, float* scratch) const override {
        tensors_.clear();
        for (const Copy& copy : copies_) {
            tensors_.push_back({copy.place == kNoCopy
                                    ? Matrix::over(addresses[copy.storage], copy.type).advanced(copy.offset)
                                    : Matrix::over(scratch + copy.place, copy.type),
                                copy.sizes});
        }
        for (size_t i = 0; i < inputs_.size(); ++i) {
            const Walk& walk = copies_[i].walk;
            const Matrix x{addresses.bytes[inputs_[i].storage], site_.schedule.typeOf(inputs_[i]), 0, walk.stride(0)};
            for (int64_t at = 0; copies_[i].place != kNoCopy && at < walk.count(); at += walk.stretch())
                convert(site_.microkernels, x.advanced(copies_[i].offset + walk.offset(0, at)),
                        tensors_[i].elements.advanced(at), 1, walk.stretch());
        }
        compute_(site_, tensors_, reinterpret_cast<int64_t*>(scratch + spare_));
        if (copies_.back().place == kNoCopy) return;
        // By way of the op's own type, which rounds or wraps.
        const int64_t count = copies_.back().walk.count();
        Matrix y = Matrix::over(scratch + spare_, site_.region.type, output_.rows().stride(result_), 1);
        convert(site_.microkernels, tensors_.back().elements, y, 1, count);
        y.columnStride = output_.columnStride(result_);
        output_.forEachBlock(0, count, [&](const Block& block) {
            output_.finish(addresses, block, y.advanced(output_.offset(result_, block)), scratch);
        });
    }

private:
    static constexpr int64_t kNoCopy = -1;

    struct Copy {
        Walk walk;
        Sizes sizes;
        StorageId storage;
        int64_t offset;
        int64_t place;  ///< In the scratch.
        DataType type;
    };

    const Site site_;
    Compute* compute_;
    std::vector<Placed> inputs_;
    Output output_;
    size_t result_;
    std::vector<Copy> copies_;
    mutable std::vector<Dense> tensors_;
    int64_t spare_ = 0;
};

/// y = function(a, b), over `count` elements.
void combine(const Site& site, Function function, const Matrix& a, const Matrix& b, const Matrix& y, int64_t count) {
    if (function == Function::Identity) return convert(site.microkernels, b, y, 1, count);
    if (y.type == DataType::Float32)
        return site.microkernels.map(function, {{a.floats(), b.floats()}, &y.at<float>(0, 0), 0, 1, count});
    for (int64_t i = 0; i < count; ++i)
        y.at<int64_t>(0, i) = reference::applyToIntegers(function, y.type, a.at<int64_t>(0, i), b.at<int64_t>(0, i));
}

void range(const Site& /*site*/, std::span<const Dense> tensors, int64_t* /*spare*/) {
    auto* y = &tensors[0].elements.at<int64_t>(0, 0);
    std::iota(y, y + tensors[0].sizes[0], 0);
}

/// Floats are summed in double, since an error would reach all that follow.
void cumulate(const Site& site, std::span<const Dense> tensors, int64_t* spare) {
    const auto& op = std::get<Cumulate>(site.region.op);
    const auto [outer, size, inner] = Lines(tensors[0].sizes, op.axis);
    const auto run = [&, outer = outer, size = size, inner = inner]<class T, class Total>(T /*type*/, Total* totals) {
        const T* x = &tensors[0].elements.at<T>(0, 0);
        T* y = &tensors[1].elements.at<T>(0, 0);
        for (int64_t line = 0; line < outer * size; ++line, x += inner, y += inner) {
            if (line % size == 0) std::fill_n(totals, inner, op.multiplies ? 1 : 0);
            for (int64_t i = 0; i < inner; ++i) {
                const Total before = std::exchange(totals[i], op.multiplies ? totals[i] * x[i] : totals[i] + x[i]);
                y[i] = static_cast<T>(op.exclusive ? before : totals[i]);
            }
        }
    };
    if (tensors[0].elements.type == DataType::Float32) return run(float{}, reinterpret_cast<double*>(spare));
    run(uint64_t{}, reinterpret_cast<uint64_t*>(spare));
}

void topK(const Site& site, std::span<const Dense> tensors, int64_t* order) {
    const auto& op = std::get<TopK>(site.region.op);
    const Lines lines(tensors[0].sizes, op.axis);
    const Lines kept(tensors[1].sizes, op.axis);
    withHeldType(tensors[0].elements.type, [&]<class T>(T /*type*/) {
        for (int64_t line = 0; line < lines.count(); ++line) {
            const T* x = &tensors[0].elements.at<T>(0, lines.at(line, 0));
            const auto isLess = [&](int64_t a, int64_t b) {
                return x[a * lines.inner] < x[b * lines.inner] ||
                       (std::isnan(x[b * lines.inner]) && !std::isnan(x[a * lines.inner]));
            };
            std::iota(order, order + lines.size, 0);
            std::partial_sort(order, order + kept.size, order + lines.size, [&](int64_t a, int64_t b) {
                return isLess(a, b) ? !op.largest : isLess(b, a) ? op.largest : a < b;
            });
            for (int64_t i = 0; i < kept.size; ++i) tensors[1].elements.at<int64_t>(0, kept.at(line, i)) = order[i];
        }
    });
}

/// The updates and the indices have been broadcast.
void scatter(const Site& site, std::span<const Dense> tensors, int64_t* /*spare*/) {
    const auto& op = std::get<Scatter>(site.region.op);
    const std::span indices = tensors.subspan(2, tensors.size() - 3);
    const Lines lines(tensors[0].sizes, op.axis, std::ssize(indices));
    const int64_t picks = countOf(indices[0].sizes);
    const Matrix& y = tensors.back().elements;
    convert(site.microkernels, tensors[0].elements, y, 1, countOf(tensors[0].sizes));
    for (int64_t pick = 0; pick < picks; ++pick) {
        int64_t position = 0;
        for (size_t k = 0; k < indices.size(); ++k) {
            const int64_t size = tensors[0].sizes[op.axis + k];
            position = position * size + positionOf(site.region, indices[k].elements.at<int64_t>(0, pick), size);
        }
        for (int64_t o = 0; o < lines.outer; ++o) {
            const Matrix target = y.advanced((o * lines.size + position) * lines.inner);
            combine(site, op.combine, target, tensors[1].elements.advanced((o * picks + pick) * lines.inner), target,
                    lines.inner);
        }
    }
}

std::unique_ptr<Kernel> create(const Site& site) {
    const Region& region = site.region;
    std::vector<Placed> inputs(region.inputs.begin(), region.inputs.end());
    if (isA<Range>(region.op)) return std::make_unique<SerialKernel>(site, "range", range, inputs);
    if (isA<TopK>(region.op)) return std::make_unique<SerialKernel>(site, "top_k", topK, inputs);
    if (const auto* op = std::get_if<Cumulate>(&region.op))
        return std::make_unique<SerialKernel>(site, op->multiplies ? "cumulative_product" : "cumulative_sum", cumulate,
                                              inputs);
    const std::span indices = std::span(inputs).subspan(2);
    Shape picked;
    for (const Placed& index : indices) picked = broadcastShapes(picked, index.layout.shape);
    for (Placed& index : indices) index.layout = index.layout.broadcast(picked);
    const Shape& x = inputs[0].layout.shape;
    const auto axis = x.begin() + std::get<Scatter>(region.op).axis;
    picked.insert(picked.begin(), x.begin(), axis);
    picked.insert(picked.end(), axis + std::ssize(indices), x.end());
    inputs[1].layout = inputs[1].layout.broadcast(picked);
    return std::make_unique<SerialKernel>(site, "scatter", scatter, inputs);
}

}  // namespace

const Creator<Create> kRange{Range::kName, std::nullopt, create};
const Creator<Create> kCumulate{Cumulate::kName, std::nullopt, create};
const Creator<Create> kTopK{TopK::kName, std::nullopt, create};
const Creator<Create> kScatter{Scatter::kName, std::nullopt, create};

}  // namespace minnow::impl::cpu
