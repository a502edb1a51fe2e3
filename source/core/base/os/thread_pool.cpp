#include "core/base/os/thread_pool.hpp"

#include <chrono>

#include "core/base/integers.hpp"
#include "core/base/os/cores.hpp"

namespace minnow::impl {
namespace {

/// Pauses for one iteration of a spin wait. Now and then it yields the core, in case the awaited thread needs it.
void relax(int spins) {
    if (spins % 256 == 255) std::this_thread::yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

}  // namespace

ThreadPool::ThreadPool(const Settings& settings) : settings_(settings), shares_(settings.threads) {
    try {
        for (int thread = 1; thread < threads(); ++thread) workers_.emplace_back([this, thread] { serve(thread); });
    } catch (...) {
        stop();
        throw;
    }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
    stopping_ = true;
    dispatch(0, nullptr, nullptr);
    for (std::thread& worker : workers_) worker.join();
}

// A stage ends when its tasks are done, not when every thread has checked in, so a thread that is asleep or preempted
// holds up nobody. A thread that arrives late can only claim a task of the stage that is then running.
void ThreadPool::dispatch(int64_t tasks, const void* body, Call call) {
    body_ = body;
    call_ = call;
    callersCore_.store(currentCore(), std::memory_order_relaxed);
    unfinished_.store(tasks, std::memory_order_relaxed);
    for (int thread = 0; thread < threads(); ++thread) {
        const uint64_t range = partStart(tasks, threads(), thread + 1) << 32 | partStart(tasks, threads(), thread);
        shares_[thread].range.store(range, std::memory_order_release);
    }
    ++stage_;
    if (sleepers_ > 0) {
        const std::scoped_lock lock(sleepMutex_);
        wake_.notify_all();
    }
    work(0);
    for (int spins = 0; unfinished_.load(std::memory_order_acquire) > 0; ++spins) relax(spins);
}

void ThreadPool::work(int thread) {
    int64_t done = 0;
    for (int i = 0; i < threads(); ++i) {
        // The owner takes tasks from the front of a share, and other threads steal from its back.
        std::atomic<uint64_t>& share = shares_[(thread + i) % threads()].range;
        for (uint64_t range = share.load(std::memory_order_relaxed); (range & UINT32_MAX) < range >> 32;) {
            const uint64_t rest = i == 0 ? range + 1 : range - (uint64_t{1} << 32);
            if (!share.compare_exchange_weak(range, rest, std::memory_order_acquire)) continue;
            call_(body_, static_cast<int64_t>(i == 0 ? range & UINT32_MAX : rest >> 32), thread);
            ++done;
            range = rest;
        }
    }
    if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
}

void ThreadPool::serve(int thread) {
    if (!settings_.cores.empty()) pinToCores(settings_.cores);
    for (uint64_t seen = 0; !stopping_;) {
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(settings_.spinMicroseconds);
        for (int spins = 0; stage_ == seen; ++spins) {
            relax(spins);
            if (spins % 64 != 63 || std::chrono::steady_clock::now() < deadline) continue;
            std::unique_lock lock(sleepMutex_);
            ++sleepers_;
            wake_.wait(lock, [&] { return stage_ != seen; });
            --sleepers_;
        }
        seen = stage_;
        // Linux tends to wake a thread on its waker's core, and then leaves the two there for many runs.
        if (const int core = currentCore(); core == callersCore_.load(std::memory_order_relaxed)) leaveCore(core);
        work(thread);
    }
}

}  // namespace minnow::impl
