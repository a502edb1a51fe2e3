#include <numeric>

#include "backend/cpu/kernels/creators.hpp"
#include "backend/cpu/kernels/product.hpp"

namespace minnow::impl::cpu {
namespace {

/// A constant matrix b is packed once. Any other b is packed by each task, which takes the panels that it needs.
class MatMulKernel final : public RowKernel {
public:
    explicit MatMulKernel(const Site& site)
        : RowKernel(site.region.name("matmul")),
          region_(site.region),
          output_(site, true),
          product_(site.microkernels) {
        const Placed& b = region_.inputs[1];
        if (!site.constantOf(b) || product(std::span(b.layout.shape).first(b.layout.rank() - 2)) != 1) return;
        setMatrix({});
        packed_ = product_.packWeights(site, [&](const float* from, float* to) {
            for (const Panel& panel : product_.panels()) pack(panel, from, to);
        });
    }

    Work resize(const Bindings& bindings, int parts) override {
        output_.resize(bindings);
        setMatrix(bindings);
        product_.setRuns({{{0, depth_}, 0}});

        // Both inputs, seen with the output's rows as their own.
        const Layout& a = region_.inputs[0].layout;
        const Layout& b = region_.inputs[1].layout;
        const Shape& shape = region_.output.layout.shape;
        const Shape rows(shape.begin(), shape.end() - 1);
        const Layout matrices = b.selected(axesOf(b.rank() - 2)).withAxis(std::ssize(b.shape) - 2);
        inputRows_ = Walk({a.selected(axesOf(a.rank() - 1)).broadcast(rows), matrices.broadcast(rows)},
                          axesOf(rows.size()), bindings);
        aOffset_ = a.offset.evaluate(bindings);
        bOffset_ = b.offset.evaluate(bindings);

        int64_t stretch = std::gcd(output_.rows().stretch(), inputRows_.stretch());
        if (inputRows_.stride(1) != 0) stretch = 1;
        const int64_t tasks = product_.cut(inputRows_.count(), stretch, parts);
        return {tasks, output_.scratch() + (packed_ ? product_.scratch() : product_.packedCount())};
    }

    void run(int64_t index, Addresses addresses, float* scratch) const override {
        runTask(product_.task(index), false, addresses, scratch);
    }

    void runRows(Rows rows, Rows before, Addresses addresses, float* scratch) const override {
        product_.forEachTask(rows, [&](const Product::Task& task) {
            const bool isPacked =
                !before.isEmpty() && inputRows_.offset(1, before.end - 1) == inputRows_.offset(1, task.rows.row);
            runTask(task, isPacked, addresses, scratch);
            before = {task.rows.row, task.rows.row + task.rows.rows};
        });
    }

    const float* weights() const override { return packed_; }

private:
    /// `isPacked` says that the scratch still has the task's panels.
    void runTask(const Product::Task& task, bool isPacked, Addresses addresses, float* scratch) const {
        float* const own = scratch + output_.scratch();
        if (!packed_ && !isPacked) {
            const float* b = addresses[region_.inputs[1].storage] + bOffset_ + inputRows_.offset(1, task.rows.row);
            for (int64_t i = task.firstPanel; i < task.endPanel; ++i) pack(product_.panels()[i], b, own);
        }
        int64_t offsets[Product::kMostRows];
        for (int64_t r = 0; r < task.rows.rows; ++r) offsets[r] = r * inputRows_.stride(0);
        const float* a = addresses[region_.inputs[0].storage] + aOffset_ + inputRows_.offset(0, task.rows.row);
        product_.run(task, {a, offsets}, packed_ ? packed_ : own, output_, addresses, scratch);
    }

    void setMatrix(const Bindings& bindings) {
        const Layout& b = region_.inputs[1].layout;
        depth_ = b.shape.end()[-2].evaluate(bindings);
        bRowStride_ = b.strides.end()[-2].evaluate(bindings);
        bColumnStride_ = b.strides.back().evaluate(bindings);
        product_.setMatrix(depth_, b.shape.back().evaluate(bindings));
    }

    void pack(const Panel& panel, const float* b, float* packed) const {
        product_.pack(panel, {b, bRowStride_, bColumnStride_}, 0, depth_, packed);
    }

    const Region& region_;
    Output output_;
    Product product_;
    const float* packed_ = nullptr;
    Walk inputRows_;
    int64_t depth_ = 0;
    int64_t aOffset_ = 0;
    int64_t bOffset_ = 0;
    int64_t bRowStride_ = 0;
    int64_t bColumnStride_ = 0;
};

std::unique_ptr<Kernel> create(const Site& site) { return std::make_unique<MatMulKernel>(site); }

}  // namespace

const Creator<Create> kMatMul{MatMul::kName, DataType::Float32, create};

}  // namespace minnow::impl::cpu
