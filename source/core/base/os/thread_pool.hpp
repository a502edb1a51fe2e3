#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base/os/process.hpp"

namespace minnow::impl {

/// Threads that share the tasks of one stage after another. They spin between stages, and sleep when none comes.
class ThreadPool {
public:
    struct Settings {
        int threads = 1;  ///< The caller counts as one.
        int spinMicroseconds = 0;
        std::vector<int> cores{};  ///< Where the others stay, or none for anywhere.
        ForkGuard process{};       ///< A forked child's sessions get a pool of their own.

        auto operator<=>(const Settings&) const = default;
    };

    explicit ThreadPool(const Settings& settings);
    ~ThreadPool();

    int threads() const { return static_cast<int>(shares_.size()); }

    /// The right to call run(). It is not granted while another session has it, or in a forked child.
    std::unique_lock<std::mutex> tryAcquire() {
        if (settings_.process.isForked()) return {};
        return {owner_, std::try_to_lock};
    }

    /// Calls body(task, thread) for each task, and returns when all are done. A thread starts on its own share, which
    /// is the same part of each stage and so tends to be in its cache, then helps the others.
    template <class Body>
    void run(int64_t tasks, const Body& body) {
        dispatch(tasks, &body, [](const void* erased, int64_t task, int thread) {
            (*static_cast<const Body*>(erased))(task, thread);
        });
    }

private:
    using Call = void (*)(const void* body, int64_t task, int thread);

    /// The tasks [next, end), as end << 32 | next.
    struct alignas(64) Share {
        std::atomic<uint64_t> range{0};
    };

    void dispatch(int64_t tasks, const void* body, Call call);
    void work(int thread);
    void serve(int thread);
    void stop();

    Settings settings_;
    std::vector<Share> shares_;
    alignas(64) std::atomic<int64_t> unfinished_{0};
    alignas(64) std::atomic<uint64_t> stage_{0};
    const void* body_ = nullptr;
    Call call_ = nullptr;
    std::atomic<int> callersCore_{-1};
    std::atomic<int> sleepers_{0};
    std::atomic<bool> stopping_{false};
    std::mutex owner_;
    std::mutex sleepMutex_;
    std::condition_variable wake_;
    std::vector<std::thread> workers_;
};

}  // namespace minnow::impl
