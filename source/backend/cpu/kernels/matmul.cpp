#include <numeric>

#include "backend/cpu/kernels/creators.hpp"
#include "backend/cpu/kernels/product.hpp"

namespace minnow::impl::cpu {
namespace {

/// A constant matrix b is packed once. Any other b is packed by each task, which takes the panels that it needs.
class MatMulKernel final : public RowKernel {
public:
    MatMulKernel(const Site& site, std::unique_ptr<Product> product)
        : RowKernel(site.region.name("matmul" + product->suffix())),
          region_(site.region),
          output_(site, product->tails()),
          product_(std::move(product)),
          type_(site.schedule.storages[region_.inputs[0].storage].type) {}

    Work resize(const Bindings& bindings, int parts) override {
        output_.resize(bindings);

        const Layout& a = region_.inputs[0].layout;
        const Layout& b = region_.inputs[1].layout;
        const int64_t depth = b.shape.end()[-2].evaluate(bindings);
        bRowStride_ = b.strides.end()[-2].evaluate(bindings);
        bColumnStride_ = b.strides.back().evaluate(bindings);
        product_->setMatrix(depth, b.shape.back().evaluate(bindings));
        product_->setRuns({{{0, depth}, 0}});

        // Both inputs, seen with the output's rows as their own.
        const Shape& shape = region_.output.layout.shape;
        const Shape rows(shape.begin(), shape.end() - 1);
        const Layout matrices = b.selected(axesOf(b.rank() - 2)).withAxis(std::ssize(b.shape) - 2);
        inputRows_ = Walk({a.selected(axesOf(a.rank() - 1)).broadcast(rows), matrices.broadcast(rows)},
                          axesOf(rows.size()), bindings);
        aOffset_ = a.offset.evaluate(bindings);
        bOffset_ = b.offset.evaluate(bindings);

        int64_t stretch = std::gcd(output_.rows().stretch(), inputRows_.stretch());
        if (inputRows_.stride(1) != 0) stretch = 1;
        const int64_t tasks = product_->cut(inputRows_.count(), stretch, parts);
        return {tasks, product_->scratch(output_) + (weights() ? 0 : product_->packedCount())};
    }

    void run(int64_t index, Addresses addresses, float* scratch) const override {
        runTask(product_->task(index), false, addresses, scratch);
    }

    void runRows(Rows rows, Rows before, Addresses addresses, float* scratch) const override {
        product_->forEachTask(rows, [&](const Product::Task& task) {
            const bool isPacked =
                !before.isEmpty() && inputRows_.offset(1, before.end - 1) == inputRows_.offset(1, task.rows.row);
            runTask(task, isPacked, addresses, scratch);
            before = {task.rows.row, task.rows.row + task.rows.rows};
        });
    }

    const float* weights() const override { return product_->weights(); }

private:
    /// `isPacked` says that the scratch still has the task's panels.
    void runTask(const Product::Task& task, bool isPacked, Addresses addresses, float* scratch) const {
        float* const own = scratch + product_->scratch(output_);
        if (!weights() && !isPacked) {
            const Matrix b =
                Matrix::over(addresses.bytes[region_.inputs[1].storage], type_, bRowStride_, bColumnStride_);
            product_->pack(task, b.advanced(bOffset_ + inputRows_.offset(1, task.rows.row)), addresses, own);
        }
        int64_t offsets[Product::kMostRows];
        for (int64_t r = 0; r < task.rows.rows; ++r) offsets[r] = r * inputRows_.stride(0);
        const Matrix a = Matrix::over(addresses.bytes[region_.inputs[0].storage], type_)
                             .advanced(aOffset_ + inputRows_.offset(0, task.rows.row));
        product_->run(task, {a.data, offsets}, weights() ? weights() : own, output_, addresses, scratch);
    }

    const Region& region_;
    Output output_;
    std::unique_ptr<Product> product_;
    DataType type_;  ///< Of the inputs that are not constant.
    Walk inputRows_;

    int64_t aOffset_ = 0;
    int64_t bOffset_ = 0;
    int64_t bRowStride_ = 0;
    int64_t bColumnStride_ = 0;
};

std::unique_ptr<Kernel> create(const Site& site) { return std::make_unique<MatMulKernel>(site, Product::create(site)); }

}  // namespace

const Creator<Create> kMatMul{MatMul::kName, DataType::Float32, create};

}  // namespace minnow::impl::cpu
