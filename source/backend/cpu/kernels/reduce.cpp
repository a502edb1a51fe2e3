#include "backend/cpu/kernels/creators.hpp"
#include "backend/cpu/output.hpp"
#include "core/base/integers.hpp"
#include "core/ops/reduction.hpp"

namespace minnow::impl::cpu {
namespace {

class ReduceKernel final : public Kernel {
public:
    explicit ReduceKernel(const Site& site)
        : Kernel(site.region.name(formatted("reduce_{}", reductionOf(std::get<Reduce>(site.region.op).kind).name))),
          region_(site.region),
          op_(std::get<Reduce>(region_.op)),
          microkernels_(site.microkernels),
          output_(site, false) {}

    Work resize(const Bindings& bindings, int parts) override {
        const Layout& x = region_.inputs[0].layout;
        std::vector<Layout> layouts = output_.layouts();
        layouts.push_back(keptAxes(op_, x));
        Axes order = axesOf(layouts[0].rank(), {region_.innermost});
        if (region_.innermost >= 0) order.push_back(region_.innermost);
        output_.resizeFlat(layouts, order, bindings);

        Axes reduced = op_.axes;
        std::ranges::stable_sort(reduced, std::greater(),
                                 [&](int64_t axis) { return x.strides[axis].evaluate(bindings); });
        reduced_ = Walk({x}, reduced, bindings);

        const int64_t rows = output_.rows().count();
        width_ = std::min<int64_t>(roundUp(divideUp(output_.columns(), divideUp(parts, rows)), 16), 1024);
        return {rows * divideUp(output_.columns(), width_), output_.scratch()};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        // Short partial sums keep the rounding error of a long axis small.
        constexpr int64_t kLongestFold = 1024;
        const int64_t across = divideUp(output_.columns(), width_);
        const int64_t column = task % across * width_;
        const Block block{task / across, 1, column, std::min(width_, output_.columns() - column)};
        const Source x = output_.source(output_.layouts().size(), addresses[region_.inputs[0].storage], block);
        const Reduction reduction = reductionOf(op_.kind);

        float* y = output_.at(addresses, block);
        std::fill_n(y, block.columns, reduction.start);
        for (int64_t done = 0; done < reduced_.count();) {
            const int64_t rows = std::min(reduced_.stretch() - done % reduced_.stretch(), kLongestFold);
            const Source part{x.data + reduced_.offset(0, done), reduced_.stride(0), x.columnStride};
            microkernels_.fold(reduction.combine, {part, y, rows, block.columns, reduction.start});
            done += rows;
        }
        if (op_.kind == Reduce::Kind::Mean) {
            const auto count = static_cast<float>(reduced_.count());
            microkernels_.map(Function::Div, {{{y, 0, 1}, {&count}}, y, 0, 1, block.columns});
        }
        output_.finish(addresses, block, scratch);
    }

private:
    const Region& region_;
    const Reduce& op_;
    const Microkernels& microkernels_;
    Output output_;
    Walk reduced_;
    int64_t width_ = 0;
};

std::unique_ptr<Kernel> create(const Site& site) { return std::make_unique<ReduceKernel>(site); }

}  // namespace

const Creator<Create> kReduce{Reduce::kName, DataType::Float32, create};

}  // namespace minnow::impl::cpu
