#pragma once

#include <compare>

// A forked child has its parent's memory and none of its threads, so it must not wait for any of them.

namespace minnow::impl {

/// Remembers the process that made it.
class HomeProcess {
public:
    HomeProcess();

    /// Whether the caller is in a child that was forked since.
    bool isForked() const;

    auto operator<=>(const HomeProcess&) const = default;

private:
    int id_;
};

}  // namespace minnow::impl
