#include "support/allocations.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {

using minnow::impl::test::Allocations;

void* allocate(size_t bytes, size_t alignment) {
    if (Allocations::untilFailure >= 0) {
        if (Allocations::untilFailure-- == 0) return nullptr;
    }
    void* memory = nullptr;
    if (posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), bytes) != 0) return nullptr;
    ++Allocations::made;
    ++Allocations::live;
    return memory;
}

void release(void* memory) {
    if (memory) --Allocations::live;
    std::free(memory);
}

}  // namespace

void* operator new(size_t bytes, std::align_val_t alignment) {
    void* memory = allocate(bytes, static_cast<size_t>(alignment));
    return memory ? memory : throw std::bad_alloc();
}
void* operator new(size_t bytes) { return operator new(bytes, std::align_val_t{1}); }
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return allocate(bytes, 1); }
void* operator new(size_t bytes, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
    return allocate(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { release(memory); }
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept { release(memory); }
