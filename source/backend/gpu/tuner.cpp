#include "backend/gpu/tuner.hpp"

#include <atomic>
#include <future>
#include <map>
#include <set>
#include <thread>

namespace minnow::impl::gpu {
namespace {

constexpr int kSamples = 5;

/// Everything that a kernel's speed depends on. Where its storages start is not among that.
std::string keyOf(const Kernel& kernel, size_t breadth, const Bindings& sizes) {
    std::string key = formatted("{} {} {}", kernel.name, breadth, kernel.source.definitions);
    for (const Dim& argument : kernel.arguments) {
        if (!Homes::isStart(argument)) key += formatted(" {}", argument.evaluate(sizes));
    }
    return key + joined(kernel.variants, " ", [](const Variant& variant) { return joined(variant.workgroup, "x"); });
}

}  // namespace

// The guess is better at telling workgroups apart than tiles, so each further variant of one tile is marked down.
void rankVariants(std::vector<Variant>& variants, const Limits& limits) {
    std::erase_if(variants, [&](const Variant& variant) {
        const auto [x, y, z] = variant.workgroup;
        const int64_t invocations = int64_t{x} * y * z;
        return invocations > limits.invocations || x > limits.workgroup[0] || y > limits.workgroup[1] ||
               z > limits.workgroup[2] || invocations * variant.sharedVectors * kVectorBytes > limits.sharedBytes;
    });
    std::ranges::stable_sort(variants, {}, &Variant::cost);
    std::map<std::string, int> seen;
    for (Variant& variant : variants) variant.cost *= 1 + 0.05 * seen[variant.definitions]++;
    std::ranges::stable_sort(variants, {}, &Variant::cost);
}

int64_t Tuner::tune(std::span<Kernel> kernels, size_t breadth, const Homes& homes, const Bindings& sizes) {
    std::vector<std::string> keys;
    std::set<std::string> listed;
    std::vector<Candidate> candidates;
    for (const Kernel& kernel : kernels) {
        keys.push_back(keyOf(kernel, breadth, sizes));
        if (winners_.contains(keys.back()) || !listed.insert(keys.back()).second) continue;
        const bool isEmpty = kernel.variants[0].groups.evaluate(sizes) == 0;
        for (size_t i = 0; i < std::min(isEmpty ? 1 : breadth, kernel.variants.size()); ++i)
            candidates.push_back({&kernel, i});
    }
    compileAll(candidates);
    std::erase_if(candidates, [](const Candidate& candidate) { return !candidate.pipeline; });

    int64_t timed = 0;
    for (size_t i = 0; i < kernels.size(); ++i) {
        Kernel& kernel = kernels[i];
        kernel.chosen = winners_.get(keys[i], [&] {
            const std::span<const Candidate> own =
                std::ranges::equal_range(candidates, &kernel, {}, &Candidate::kernel);
            if (own.size() < 2) return firstThatCompiles(kernel);
            timed += std::ssize(own);
            return fastest(own, homes, sizes);
        });
        kernel.pipeline = &kernel.compile(device_, kernel.chosen);
    }
    return timed;
}

void Tuner::compileAll(std::span<Candidate> candidates) {
    // Neighbours often share a program, and would wait for each other. So each worker takes one variant of each kernel.
    std::vector<Candidate*> queue;
    for (Candidate& candidate : candidates) queue.push_back(&candidate);
    std::ranges::stable_sort(queue, {}, &Candidate::variant);
    std::atomic<size_t> next = 0;
    const auto work = [&] {
        for (size_t i = next++; i < queue.size(); i = next++) {
            try {
                queue[i]->pipeline = &queue[i]->kernel->compile(device_, queue[i]->variant);
            } catch (const Error&) {  // NOLINT(bugprone-empty-catch): firstThatCompiles() reports it if it matters
            }
        }
    };
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 < std::min<size_t>(std::thread::hardware_concurrency(), queue.size())) {
        helpers.push_back(std::async(std::launch::async, work));
    }
    work();
    for (std::future<void>& helper : helpers) helper.get();
}

// The samples are interleaved, so that a device whose clock is still rising favours nobody.
size_t Tuner::fastest(std::span<const Candidate> candidates, const Homes& homes, const Bindings& sizes) {
    std::vector<Launch> launches;
    for (int sample = 0; sample < kSamples; ++sample) {
        for (const auto& [kernel, variant, pipeline] : candidates)
            launches.push_back(kernel->launch(*pipeline, variant, homes, sizes));
    }
    const std::vector<double> times = device_.time(launches);
    return candidates[(std::ranges::min_element(times) - times.begin()) % candidates.size()].variant;
}

size_t Tuner::firstThatCompiles(const Kernel& kernel) {
    constexpr size_t kAttempts = 8;
    std::string reason;
    for (size_t i = 0; i < std::min(kAttempts, kernel.variants.size()); ++i) {
        try {
            kernel.compile(device_, i);
            return i;
        } catch (const Error& error) {
            if (reason.empty()) reason = error.what();
        }
    }
    throw RegionDeclined(*kernel.region, formatted("the kernel {} does not compile: {}", kernel.name, reason));
}

}  // namespace minnow::impl::gpu
