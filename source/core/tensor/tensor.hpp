#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "core/tensor/data_type.hpp"
#include "core/tensor/dim.hpp"

namespace minnow::impl {

struct QuantizedWeights;

/// A tensor's elements, where a device holds them.
class DeviceData {
public:
    virtual ~DeviceData() = default;
    virtual void fetch(std::span<std::byte> to) const = 0;
};

/// A dense, row-major array in host memory, which it owns or borrows.
class Tensor {
public:
    static constexpr size_t kAlignment = 64;

    /// Has no memory until resize() is called.
    explicit Tensor(DataType type = DataType::Float32) : type_(type) {}
    /// Filled with zeros.
    Tensor(DataType type, std::span<const int64_t> sizes);
    Tensor(DataType type, std::initializer_list<int64_t> sizes) : Tensor(type, std::span(sizes)) {}

    /// Over memory that it only reads, and keeps alive. `mapped` says that a file backs the pages.
    static Tensor borrowing(DataType type, const Sizes& sizes, std::shared_ptr<const std::byte> memory, bool mapped);
    /// Floats that exist only in fewer bits, or transposed. Such a tensor has no data(), and is only ever a constant.
    static Tensor ofQuantized(QuantizedWeights quantized);
    static Tensor ofReals(DataType type, const Sizes& sizes, const std::vector<double>& values);
    static Tensor ofIntegers(DataType type, const Sizes& sizes, const Sizes& values);

    Tensor(Tensor&&) = default;
    Tensor& operator=(Tensor&&) = default;
    Tensor(const Tensor&) = delete;
    Tensor& operator=(const Tensor&) = delete;
    ~Tensor() = default;

    DataType type() const { return type_; }
    const Sizes& sizes() const { return sizes_; }
    int64_t count() const { return count_; }
    size_t bytes() const { return bytesFor(type_, count_); }
    /// Null unless it is packed().
    const QuantizedWeights* quantized() const { return quantized_.get(); }
    /// Those that hold its elements: itself, or its packing's.
    std::vector<const Tensor*> parts() const;
    size_t storedBytes() const;

    template <class T = std::byte>
    T* data() {
        return reinterpret_cast<T*>(memory_.get());
    }
    template <class T = std::byte>
    const T* data() const {
        return reinterpret_cast<const T*>(memory_.get());
    }

    double real(int64_t index) const;
    int64_t integer(int64_t index) const { return loadInteger(type_, data(), index); }
    void setReal(int64_t index, double value) { storeReal(type_, data(), index, value); }
    void setInteger(int64_t index, int64_t value) { storeInteger(type_, data(), index, value); }
    std::vector<double> reals() const;
    Sizes integers() const;

    /// Over the same memory, which has room for that.
    Tensor seenAs(DataType type, const Sizes& sizes) const;
    /// A copy that is not packed.
    Tensor denseCopy() const;

    /// Changes the sizes and leaves the memory alone.
    void setSizes(std::span<const int64_t> sizes);
    /// Changes the sizes and makes room for them. The memory only grows, and holds zeros after it has.
    void resize(std::span<const int64_t> sizes);
    /// Takes the sizes and a copy of the elements of `other`, which has our type.
    void assign(const Tensor& other);
    /// Takes the sizes of `other` and reads its memory from now on.
    void borrow(const Tensor& other);
    /// Takes this memory from now on, and cannot outgrow it. With none, it has its own again.
    void bind(std::span<std::byte> memory);
    bool isBound() const { return isBound_; }

    /// While it is set, the host's memory is out of date.
    const std::shared_ptr<const DeviceData>& deviceData() const { return deviceData_; }
    void setDeviceData(std::shared_ptr<const DeviceData> deviceData) { deviceData_ = std::move(deviceData); }
    /// Brings the host's memory up to date, which then counts again.
    void fetch();
    /// Whether a device that computes the elements may keep them.
    bool mayStayOnDevice() const { return mayStayOnDevice_ && !isBound_; }
    void letStayOnDevice() { mayStayOnDevice_ = true; }

    /// Lets the system drop the pages if a file backs them. They come back when they are read.
    void releasePages() const;

private:
    DataType type_;
    Sizes sizes_;
    int64_t count_ = 1;
    std::shared_ptr<std::byte> memory_;
    size_t capacity_ = 0;  ///< 0 for borrowed memory.
    bool mapped_ = false;
    bool isBound_ = false;
    bool mayStayOnDevice_ = false;
    std::shared_ptr<const QuantizedWeights> quantized_;
    std::shared_ptr<const DeviceData> deviceData_;
};

using Constant = std::shared_ptr<const Tensor>;

/// The product of the sizes. A negative size or an absurd product is an error.
int64_t countOf(std::span<const int64_t> sizes);

}  // namespace minnow::impl
