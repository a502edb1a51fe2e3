// MNN's Tensor, error codes and logging macros, implemented over Minnow's C ABI for programs that were written for MNN.
// Include minnow/MNN.hpp; docs/mnn.md has the differences.

#pragma once

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#include "minnow/Tensor.hpp"

// Define these macros before the include to send the text elsewhere.
#ifndef MNN_PRINT
#define MNN_PRINT(...) std::printf(__VA_ARGS__)
#endif
#ifndef MNN_ERROR
#define MNN_ERROR(...) std::fprintf(stderr, __VA_ARGS__)
#endif
#ifndef MNN_ASSERT
#define MNN_ASSERT(condition) assert(condition)
#endif

// NOLINTBEGIN(readability-*,performance-enum-size,modernize-use-nodiscard): the names and signatures are MNN's
enum halide_type_code_t { halide_type_int, halide_type_uint, halide_type_float };

struct halide_type_t {
    halide_type_code_t code;
    int bits;

    int bytes() const { return (bits + 7) / 8; }
    bool operator==(const halide_type_t& other) const { return code == other.code && bits == other.bits; }
    bool operator!=(const halide_type_t& other) const { return !(*this == other); }
};

template <class T>
constexpr halide_type_t halide_type_of() {
    return {std::is_floating_point_v<T> ? halide_type_float
            : std::is_signed_v<T>       ? halide_type_int
                                        : halide_type_uint,
            8 * sizeof(T)};
}

namespace MNN {
// The inline namespace keeps the symbols apart from MNN's own, so that a program may link both.
inline namespace on_minnow {

inline const char* getVersion() { return minnow_version(); }

inline bool succeeds(minnow_status status) {
    if (status != MINNOW_OK) MNN_ERROR("Minnow: %s\n", minnow_last_error());
    return status == MINNOW_OK;
}

enum ErrorCode { NO_ERROR, OUT_OF_MEMORY, NOT_SUPPORT, COMPUTE_SIZE_ERROR, NO_EXECUTION, INVALID_VALUE };

inline ErrorCode codeOf(minnow_status status) {
    if (succeeds(status)) return NO_ERROR;
    if (status == MINNOW_OUT_OF_MEMORY) return OUT_OF_MEMORY;
    if (status == MINNOW_UNSUPPORTED) return NOT_SUPPORT;
    if (status == MINNOW_INVALID_MODEL) return COMPUTE_SIZE_ERROR;
    return status == MINNOW_INVALID_ARGUMENT ? INVALID_VALUE : NO_EXECUTION;
}

class Tensor {
public:
    /// TENSORFLOW is NHWC, and CAFFE is NCHW. CAFFE_C4 is NCHW too, since no tensor here is NC4HW4.
    enum DimensionType { TENSORFLOW, CAFFE, CAFFE_C4 };

    /// Creates a host tensor with the other's type and sizes, and with its axes in this order.
    // NOLINTNEXTLINE(google-explicit-constructor)
    Tensor(const Tensor* other, DimensionType order = CAFFE, bool /*allocates*/ = true)
        : Tensor(other->shapeIn(order), minnow_tensor_type(other->handle()), order) {}

    /// Creates a tensor, which uses the memory at `data` if that is not null.
    static Tensor* create(const std::vector<int>& shape, halide_type_t type, void* data = nullptr,
                          DimensionType order = TENSORFLOW) {
        const auto number = std::find(std::begin(kTypes), std::end(kTypes), type) - kTypes;
        // Bool has the halide type of uint8, and comes first.
        const auto own = number == MINNOW_BOOL ? MINNOW_UINT8 : static_cast<minnow_type>(number);
        std::unique_ptr<Tensor> tensor(new Tensor(shape, own, order));
        const bool isMade =
            tensor->handle() && (!data || succeeds(minnow_tensor_bind_memory(tensor->handle(), data, tensor->size())));
        return isMade ? tensor.release() : nullptr;
    }
    template <class T>
    static Tensor* create(const std::vector<int>& shape, void* data = nullptr, DimensionType order = TENSORFLOW) {
        return create(shape, halide_type_of<T>(), data, order);
    }

    static Tensor* createHostTensorFromDevice(const Tensor* other, bool copies = true) {
        auto* tensor = new Tensor(other, other->order_);
        if (copies) other->copyToHostTensor(tensor);
        return tensor;
    }

    static void destroy(Tensor* tensor) { delete tensor; }

    /// Returns the elements, or null if T has another size than they do, as where MNN had int32 for the model's int64.
    template <class T>
    T* host() const {
        if constexpr (!std::is_void_v<T> && sizeof(std::conditional_t<std::is_void_v<T>, char, T>) > 1) {
            if (static_cast<int>(sizeof(T)) != getType().bytes()) {
                MNN_ERROR("Minnow: the tensor holds %s\n", minnow_type_name(minnow_tensor_type(handle())));
                return nullptr;
            }
        }
        return static_cast<T*>(minnow_tensor_data(handle()));
    }

    std::vector<int> shape() const {
        return {minnow_tensor_sizes(handle()), minnow_tensor_sizes(handle()) + dimensions()};
    }
    int dimensions() const { return static_cast<int>(minnow_tensor_rank(handle())); }
    int length(int axis) const {
        return axis < dimensions() ? static_cast<int>(minnow_tensor_sizes(handle())[axis]) : 1;
    }
    int stride(int axis) const { return axis + 1 < dimensions() ? length(axis + 1) * stride(axis + 1) : 1; }
    int batch() const { return length(0); }
    int channel() const { return length(order_ == TENSORFLOW ? 3 : 1); }
    int height() const { return length(order_ == TENSORFLOW ? 1 : 2); }
    int width() const { return length(order_ == TENSORFLOW ? 2 : 3); }
    int elementSize() const { return length(0) * stride(0); }
    int size() const { return static_cast<int>(minnow_tensor_bytes(handle())); }
    DimensionType getDimensionType() const { return order_; }

    halide_type_t getType() const { return kTypes[minnow_tensor_type(handle())]; }
    void printShape() const {
        for (const int size : shape()) MNN_PRINT("%d, ", size);
        MNN_PRINT("\n");
    }

    /// These copy the elements, and convert between NCHW and NHWC if the two tensors differ in order.
    bool copyFromHostTensor(const Tensor* from) { return copy(*from, *this); }
    bool copyToHostTensor(Tensor* to) const { return copy(*this, *to); }

    minnow_tensor* handle() const { return handle_.get(); }

private:
    friend class Interpreter;

    static constexpr halide_type_code_t f = halide_type_float, i = halide_type_int, u = halide_type_uint;
    /// This table is indexed by minnow_type.
    static constexpr halide_type_t kTypes[] = {{f, 32}, {f, 16}, {f, 16}, {f, 64}, {u, 8},  {i, 8}, {u, 8}, {i, 16},
                                               {u, 16}, {i, 32}, {u, 32}, {i, 64}, {u, 64}, {i, 4}, {u, 4}};

    Tensor(minnow_tensor* borrowed, DimensionType order)
        : handle_(borrowed, [](minnow_tensor* /*unowned*/) {}), order_(order) {}
    Tensor(const std::vector<int>& shape, minnow_type type, DimensionType order)
        : handle_(nullptr, minnow_tensor_destroy), order_(order == TENSORFLOW ? TENSORFLOW : CAFFE) {
        const std::vector<int64_t> sizes(shape.begin(), shape.end());
        minnow_tensor* made = nullptr;
        if (succeeds(minnow_tensor_create(type, sizes.data(), sizes.size(), &made))) handle_.reset(made);
    }

    bool differsFrom(DimensionType order) const {
        return dimensions() > 3 && (order == TENSORFLOW) != (order_ == TENSORFLOW);
    }

    std::vector<int> shapeIn(DimensionType order) const {
        std::vector<int> sizes = shape();
        if (differsFrom(order))
            std::rotate(sizes.begin() + 1, order == TENSORFLOW ? sizes.begin() + 2 : sizes.end() - 1, sizes.end());
        return sizes;
    }

    static bool copy(const Tensor& from, const Tensor& to) {
        if (!from.differsFrom(to.order_)) return succeeds(minnow_tensor_copy(to.handle(), from.handle()));
        if (from.shapeIn(to.order_) != to.shape() || from.getType() != to.getType()) {
            MNN_ERROR("Minnow: the tensors differ in shape or type\n");
            return false;
        }
        if (from.elementSize() == 0) return true;
        // Each image of the batch is a matrix of channels and pixels, which is transposed.
        const size_t columns = to.order_ == TENSORFLOW ? from.stride(1) : to.length(1);
        const size_t rows = from.stride(0) / columns;
        const size_t bytes = from.getType().bytes();
        const char* source = from.host<char>();
        char* target = to.host<char>();
        for (int image = 0; image < from.batch(); ++image, target += rows * columns * bytes) {
            for (size_t row = 0; row < rows; ++row) {
                for (size_t column = 0; column < columns; ++column, source += bytes)
                    std::memcpy(target + (column * rows + row) * bytes, source, bytes);
            }
        }
        return true;
    }

    std::unique_ptr<minnow_tensor, void (*)(minnow_tensor*)> handle_;
    DimensionType order_;
};

}  // namespace on_minnow
}  // namespace MNN
// NOLINTEND(readability-*,performance-enum-size,modernize-use-nodiscard)
