#include "backend/gpu/tuner.hpp"
#include <atomic>
#include <cmath>
#include <future>
#include <sstream>
#include "core/base/cores.hpp"
#include "core/base/stopwatch.hpp"

namespace minnow::impl::gpu {

namespace {

std::string nameOf(const Variant& variant) { return joined(variant.workgroup, "x") + variant.definitions; }

/// Everything that a kernel's speed depends on. Where its storages start is not among that.
std::string keyOf(const Kernel& kernel, const Bindings& sizes) {
    std::string key = formatted("tuning {}{}", kernel.source.definitions, kernel.source.body);
    for (const Dim& argument : kernel.arguments) {
        if (!Homes::isStart(argument)) key += formatted(" {}", argument.evaluate(sizes));
    }
    return key;
}

size_t workers() { return usableCores().size(); }

}  // namespace

// The guess is better at telling workgroups apart than tiles, so each further variant of one tile is marked down.
void rankVariants(Kernel& kernel, const Limits& limits) {
    std::vector<Variant>& variants = kernel.variants;
    const std::string plain = nameOf(variants[0]);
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
    kernel.plain = std::ranges::find(variants, plain, nameOf) - variants.begin();
    if (kernel.plain == variants.size()) throw Declined(*kernel.region, "the device's workgroups are too small");
}

/// Chooses what won before. Returns whether more tuning would be no better than that was.
bool Tuner::recall(Kernel& kernel, const std::string& key, const Budget& budget) {
    const bool tunes = budget.breadth > 1 && kernel.variants.size() > 1;
    std::istringstream record(cache_.find(device_.info(), key, tunes).value_or(""));
    Budget before{0, 0};
    std::string name;
    std::getline(record >> before.breadth >> before.seconds >> std::ws, name, '\0');
    const auto found = std::ranges::find(kernel.variants, name, nameOf);
    if (found == kernel.variants.end()) return !tunes;
    kernel.chosen = found - kernel.variants.begin();
    return !tunes || (before.breadth >= budget.breadth && (before.seconds < 0 || before.seconds >= budget.seconds));
}

/// A kernel that the time did not reach is remembered too, with that time, so that the next start is quick.
void Tuner::remember(const Kernel& kernel, const std::string& key, const Budget& budget, bool wasTimed) {
    cache_.put(
        device_.info(), key,
        formatted("{} {} {}", budget.breadth, wasTimed ? -1 : budget.seconds, nameOf(kernel.variants[kernel.chosen])));
}

Usage Tuner::tune(std::span<Kernel> kernels, Budget& budget, const Schedule& schedule, const Homes& homes,
                  const Bindings& sizes) {
    Usage usage;
    std::map<std::string, std::vector<Kernel*>> alike;
    for (Kernel& kernel : kernels) alike[keyOf(kernel, sizes)].push_back(&kernel);
    std::vector<decltype(alike)::const_iterator> open;
    for (auto entry = alike.begin(); entry != alike.end(); ++entry) {
        Kernel& first = *entry->second[0];
        if (!recall(first, entry->first, budget) && first.variants[0].groups.evaluate(sizes) > 0)
            open.emplace_back(entry);
    }
    std::ranges::stable_sort(open, std::greater(), [](auto entry) {
        return entry->second[0]->variants[0].cost * static_cast<double>(entry->second.size());
    });

    for (auto next = open.begin(); next != open.end();) {
        const Stopwatch watch;
        const auto first = next;
        const bool hasTime = budget.spent < budget.seconds;
        std::vector<Job> jobs;
        for (; next != open.end() && jobs.size() < 4 * workers(); ++next) {
            const Kernel& kernel = *(*next)->second[0];
            for (size_t i = 0; hasTime && i < kernel.variants.size(); ++i) {
                if (i < budget.breadth || i == kernel.plain) jobs.push_back({&kernel, {i, nullptr}});
            }
        }
        compileAll(jobs);
        for (const auto entry : std::span(first, next)) {
            Kernel& kernel = *entry->second[0];
            if (hasTime) choose(kernel, jobs, budget.breadth, Trial(device_, schedule, homes, sizes, kernel), usage);
            remember(kernel, entry->first, budget, hasTime);
        }
        budget.spent += watch.seconds();
        usage.tuneSeconds += watch.seconds();
    }

    const Stopwatch watch;
    std::vector<Job> jobs;
    for (const auto& [key, same] : alike) jobs.push_back({same[0], {same[0]->chosen, nullptr}});
    compileAll(jobs);
    for (const auto& [key, same] : alike) {
        for (Kernel* kernel : same) {
            kernel->chosen = same[0]->chosen;
            settle(*kernel);
        }
    }
    usage.compileSeconds = watch.seconds();
    return usage;
}

void Tuner::choose(Kernel& kernel, std::span<const Job> jobs, size_t breadth, Trial trial, Usage& usage) {
    std::vector<Trial::Entrant> entrants;
    std::optional<Trial::Entrant> plain;
    for (const auto& [owner, entrant] : jobs) {
        if (owner != &kernel || !entrant.pipeline) continue;
        if (entrant.variant < breadth) entrants.push_back(entrant);
        if (entrant.variant == kernel.plain) plain = entrant;
    }
    if (!plain || entrants.empty()) return;
    usage.variantsTimed += std::ssize(entrants);
    kernel.chosen = kernel.plain;
    for (const Trial::Entrant& entrant : trial.ranked(entrants)) {
        if (entrant.variant == kernel.plain || trial.agrees(entrant, *plain)) {
            kernel.chosen = entrant.variant;
            return;
        }
        ++usage.variantsDropped;
    }
}

void Tuner::compileAll(std::span<Job> jobs) {
    // Neighbours often share a program, and would wait for each other. So each worker takes one variant of each kernel.
    std::vector<Job*> queue;
    for (Job& job : jobs) queue.push_back(&job);
    std::ranges::stable_sort(queue, {}, [](const Job* job) { return job->entrant.variant; });
    std::atomic<size_t> next = 0;
    const auto work = [&] {
        for (size_t i = next++; i < queue.size(); i = next++) {
            try {
                queue[i]->entrant.pipeline = &queue[i]->kernel->compile(device_, queue[i]->entrant.variant);
            } catch (const Error&) {  // NOLINT(bugprone-empty-catch): settle() reports it if it matters
            }
        }
    };
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 < std::min(workers(), queue.size()))
        helpers.push_back(std::async(std::launch::async, work));
    work();
    for (std::future<void>& helper : helpers) helper.get();
}

void Tuner::settle(Kernel& kernel) {
    std::string reason;
    for (const size_t variant : {kernel.chosen, size_t{1}, size_t{2}, kernel.plain}) {
        if (variant >= kernel.variants.size()) continue;
        try {
            kernel.pipeline = &kernel.compile(device_, variant);
            kernel.chosen = variant;
            const std::scoped_lock lock(mutex_);
            used_.insert(kernel.pipeline);
            return;
        } catch (const Error& error) {
            reason = error.what();
        }
    }
    throw Declined(*kernel.region, formatted("the kernel {} does not compile: {}", kernel.name, reason));
}

void Tuner::save() {
    const std::scoped_lock lock(mutex_);
    device_.save(std::vector(used_.begin(), used_.end()));
}

}  // namespace minnow::impl::gpu
