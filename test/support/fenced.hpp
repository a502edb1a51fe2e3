// Memory between guard pages, so that a test crashes if the code reads or writes past an end of it.

#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <span>

#include "core/base/integers.hpp"

namespace minnow::impl::test {

/// A buffer that ends right before an inaccessible page if `isAtEnd`, and otherwise starts right after one.
class Fenced {
public:
    Fenced(size_t bytes, bool isAtEnd)
        : inner_(roundUp(static_cast<int64_t>(bytes), page_)),
          pages_(static_cast<std::byte*>(
              mmap(nullptr, inner_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
          bytes_(pages_ + page_ + (isAtEnd ? inner_ - bytes : 0), bytes) {
        mprotect(pages_ + page_, inner_, PROT_READ | PROT_WRITE);
    }
    Fenced(const Fenced&) = delete;
    Fenced& operator=(const Fenced&) = delete;
    ~Fenced() { munmap(pages_, inner_ + 2 * page_); }

    std::span<std::byte> bytes() const { return bytes_; }

private:
    int64_t page_ = sysconf(_SC_PAGESIZE);
    size_t inner_;
    std::byte* pages_;
    std::span<std::byte> bytes_;
};

}  // namespace minnow::impl::test
