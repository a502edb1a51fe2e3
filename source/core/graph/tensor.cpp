#include "core/graph/tensor.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "core/base/error.hpp"
#include "core/base/integers.hpp"
#include "core/graph/packing.hpp"

namespace minnow::impl {

namespace {

/// They come with far fewer faults, and spare a stream of weights its misses in the page table.
void adviseHugePages([[maybe_unused]] void* start, [[maybe_unused]] size_t bytes) {
#if defined(MADV_HUGEPAGE)
    constexpr size_t kHugePage = 2 << 20;
    if (std::align(kHugePage, kHugePage, start, bytes)) madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace

int64_t countOf(std::span<const int64_t> sizes) {
    constexpr int64_t kMaxElements = int64_t{1} << 40;
    int64_t count = 1;
    int64_t bound = 1;  // As if no size were 0, so that strides cannot overflow either.
    for (const int64_t size : sizes) {
        if (size < 0 || size > kMaxElements / bound) {
            invalid("{} is no possible shape", toText(Sizes(sizes.begin(), sizes.end())));
        }
        count *= size;
        bound *= std::max<int64_t>(size, 1);
    }
    return count;
}

Tensor::Tensor(DataType type, std::span<const int64_t> sizes) : type_(type) { resize(sizes); }

Tensor Tensor::borrowing(DataType type, const Sizes& sizes, std::shared_ptr<const std::byte> memory, bool mapped) {
    Tensor tensor(type);
    tensor.setSizes(sizes);
    tensor.memory_ = std::const_pointer_cast<std::byte>(std::move(memory));
    tensor.mapped_ = mapped;
    return tensor;
}

Tensor Tensor::packed(Packing packing) {
    packing.check();
    Sizes sizes = packing.codes->sizes();
    if (packing.isTransposed) std::ranges::reverse(sizes);
    Tensor tensor(DataType::Float32);
    tensor.setSizes(sizes);
    tensor.packing_ = std::make_shared<const Packing>(std::move(packing));
    return tensor;
}

Tensor Tensor::ofReals(DataType type, const Sizes& sizes, const std::vector<double>& values) {
    Tensor tensor(type, sizes);
    for (int64_t i = 0; i < tensor.count(); ++i) tensor.setReal(i, values.at(i));
    return tensor;
}

Tensor Tensor::ofIntegers(DataType type, const Sizes& sizes, const Sizes& values) {
    Tensor tensor(type, sizes);
    for (int64_t i = 0; i < tensor.count(); ++i) tensor.setInteger(i, values.at(i));
    return tensor;
}

std::vector<const Tensor*> Tensor::parts() const {
    if (!packing_) return {this};
    std::vector parts{packing_->codes.get(), packing_->scales.get(), packing_->zeros.get()};
    std::erase(parts, nullptr);
    return parts;
}

size_t Tensor::storedBytes() const {
    size_t total = 0;
    for (const Tensor* part : parts()) total += part->bytes();
    return total;
}

double Tensor::real(int64_t index) const {
    if (!packing_) return loadReal(type_, data(), index);
    float value = 0;
    packing_->read(index, 1, &value);
    return value;
}

Tensor Tensor::seenAs(DataType type, const Sizes& sizes) const { return borrowing(type, sizes, memory_, mapped_); }

Tensor Tensor::expanded() const {
    Tensor copy(type_, sizes_);
    if (packing_) {
        packing_->read(0, count_, copy.data<float>());
    } else {
        copy.assign(*this);
    }
    return copy;
}

std::vector<double> Tensor::reals() const {
    if (packing_) return expanded().reals();
    std::vector<double> values(count_);
    for (int64_t i = 0; i < count_; ++i) values[i] = real(i);
    return values;
}

Sizes Tensor::integers() const {
    Sizes values(count_);
    for (int64_t i = 0; i < count_; ++i) values[i] = integer(i);
    return values;
}

void Tensor::setSizes(std::span<const int64_t> sizes) {
    count_ = countOf(sizes);
    if (sizes.data() != sizes_.data() || sizes.size() != sizes_.size()) sizes_.assign(sizes.begin(), sizes.end());
}

void Tensor::resize(std::span<const int64_t> sizes) {
    if (bytesFor(type_, countOf(sizes)) > PTRDIFF_MAX) throw std::bad_alloc();  // With 32 bits.
    const auto exact = static_cast<size_t>(bytesFor(type_, countOf(sizes)));
    const size_t needed = roundUp(std::max<int64_t>(static_cast<int64_t>(exact), 1), kAlignment);
    if (isBound_ && exact > capacity_) {
        fail(Fault::InvalidArgument, "the shape {} needs {} bytes, and the memory that is bound has {}",
             toText(Sizes(sizes.begin(), sizes.end())), exact, capacity_);
    }
    if (!isBound_ && needed > capacity_) {
        // calloc leaves fresh pages untouched, so a large tensor costs nothing until it is used.
        size_t room = needed + kAlignment;
        void* start = std::calloc(room, 1);
        if (!start) throw std::bad_alloc();
        const std::shared_ptr<void> owner(start, std::free);
        memory_ = {owner, static_cast<std::byte*>(std::align(kAlignment, needed, start, room))};
        adviseHugePages(memory_.get(), needed);
        capacity_ = needed;
        mapped_ = false;
    }
    setSizes(sizes);
}

void Tensor::assign(const Tensor& other) {
    resize(other.sizes_);
    std::memcpy(data(), other.data(), bytes());
    remote_.reset();
}

void Tensor::borrow(const Tensor& other) {
    setSizes(other.sizes_);
    memory_ = other.memory_;
    packing_ = other.packing_;
    remote_ = other.remote_;
    capacity_ = 0;
    isBound_ = false;
}

void Tensor::bind(std::span<std::byte> memory) {
    if (memory.data() && memory.size() < bytes())
        fail(Fault::InvalidArgument, "the shape {} needs {} bytes, not {}", toText(sizes_), bytes(), memory.size());
    if (reinterpret_cast<uintptr_t>(memory.data()) % bytesFor(type_, 1) != 0)
        fail(Fault::InvalidArgument, "the memory is not aligned for {}", nameOf(type_));
    isBound_ = memory.data() != nullptr;
    memory_ = {std::shared_ptr<void>(), memory.data()};
    capacity_ = isBound_ ? memory.size() : 0;
    remote_.reset();
    resize(sizes_);
}

void Tensor::fetch() {
    if (!remote_) return;
    if (bytes() > 0) remote_->fetch({data(), bytes()});
    remote_.reset();
}

void Tensor::releasePages() const {
    if (packing_) std::ranges::for_each(parts(), &Tensor::releasePages);
    if (!mapped_) return;
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t lead = reinterpret_cast<uintptr_t>(data()) % page;
    madvise(memory_.get() - lead, lead + bytes(), MADV_DONTNEED);
}

}  // namespace minnow::impl
