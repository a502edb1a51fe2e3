// The Tensor of the C++ API, through which an app writes a session's inputs and reads its outputs. It is always dense
// and row-major, whatever layout the backend uses inside.

#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "minnow/Error.hpp"

namespace minnow {
inline namespace MINNOW_FORM {

enum class DataType : uint8_t {
    Float32 = MINNOW_FLOAT32,
    Float16 = MINNOW_FLOAT16,
    BFloat16 = MINNOW_BFLOAT16,
    Float64 = MINNOW_FLOAT64,
    Bool = MINNOW_BOOL,
    Int8 = MINNOW_INT8,
    UInt8 = MINNOW_UINT8,
    Int16 = MINNOW_INT16,
    UInt16 = MINNOW_UINT16,
    Int32 = MINNOW_INT32,
    UInt32 = MINNOW_UINT32,
    Int64 = MINNOW_INT64,
    UInt64 = MINNOW_UINT64,
    Int4 = MINNOW_INT4,
    UInt4 = MINNOW_UINT4,
};

inline const char* nameOf(DataType type) { return minnow_type_name(static_cast<minnow_type>(type)); }

/// Returns the DataType of a C++ arithmetic type.
template <class T>
constexpr DataType typeOf() {
    static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
    if (std::is_same_v<T, bool>) return DataType::Bool;
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DataType::Float32 : DataType::Float64;
    if (sizeof(T) == 1) return std::is_signed_v<T> ? DataType::Int8 : DataType::UInt8;
    if (sizeof(T) == 2) return std::is_signed_v<T> ? DataType::Int16 : DataType::UInt16;
    if (sizeof(T) == 4) return std::is_signed_v<T> ? DataType::Int32 : DataType::UInt32;
    return std::is_signed_v<T> ? DataType::Int64 : DataType::UInt64;
}

/// A dense, row-major array in host memory: one of the app's own, or an input or output of a session.
class Tensor {
public:
    /// Creates a tensor that is filled with zeros.
    explicit Tensor(const std::vector<int64_t>& shape, DataType type = DataType::Float32)
        : handle_(detail::create(minnow_tensor_create, minnow_tensor_destroy, static_cast<minnow_type>(type),
                                 shape.data(), shape.size())) {}

    /// Returns false if the tensor could not be made, in builds where failures do not throw. Nothing else may then be
    /// called.
    explicit operator bool() const { return handle_ != nullptr; }

    DataType type() const { return static_cast<DataType>(minnow_tensor_type(handle())); }
    std::vector<int64_t> shape() const {
        const int64_t* sizes = minnow_tensor_sizes(handle());
        return {sizes, sizes + minnow_tensor_rank(handle())};
    }
    /// Returns the number of elements.
    int64_t elementSize() const {
        int64_t count = 1;
        for (size_t axis = 0; axis < minnow_tensor_rank(handle()); ++axis) count *= minnow_tensor_sizes(handle())[axis];
        return count;
    }
    /// Returns the number of bytes.
    size_t size() const { return minnow_tensor_bytes(handle()); }

    /// Returns the elements, which are valid until the shape changes. T must be their type, or void. For state, and for
    /// an output that another session takes, call it after each resize and run: it fetches them from the device.
    template <class T>
    T* host() const {
        void* data = nullptr;
        if constexpr (std::is_void_v<T>) {
            data = minnow_tensor_data(handle());
        } else {
            data = minnow_tensor_data_as(handle(), static_cast<minnow_type>(typeOf<std::remove_cv_t<T>>()));
        }
        return data || detail::succeeds(minnow_last_status()) ? static_cast<T*>(data) : nullptr;
    }

    /// Changes the shape of any tensor but a session's output. The elements are unspecified afterwards.
    Status resize(const std::vector<int64_t>& shape) {
        return minnow_tensor_resize(handle(), shape.data(), shape.size());
    }

    /// These copy the elements between two tensors, which must have the same type and shape.
    Status copyFromHostTensor(const Tensor* from) { return minnow_tensor_copy(handle(), handleOf(from)); }
    Status copyToHostTensor(Tensor* to) const { return minnow_tensor_copy(handleOf(to), handle()); }

    /// Makes the tensor use the app's memory from now on, with no copy. The tensor cannot outgrow that memory.
    Status bind(void* memory, size_t bytes) { return minnow_tensor_bind_memory(handle(), memory, bytes); }
    /// Makes this input take another session's output at each resize and run, on the device if the two share one.
    Status bind(Tensor* output) { return minnow_tensor_bind_output(handle(), handleOf(output)); }
    /// Undoes either bind(), so that the tensor has memory of its own again.
    Status unbind() { return bind(nullptr, 0); }

    minnow_tensor* handle() const { return handle_.get(); }
    static minnow_tensor* handleOf(const Tensor* tensor) { return tensor ? tensor->handle() : nullptr; }

private:
    friend class Session;
    friend struct OpCall;
    struct Borrowed {};
    Tensor(Borrowed /*tag*/, minnow_tensor* handle) : handle_(handle, [](minnow_tensor* /*unowned*/) {}) {}

    detail::Handle<minnow_tensor> handle_;
};

}  // namespace MINNOW_FORM
}  // namespace minnow
