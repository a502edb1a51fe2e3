#include "runtime/backend_selection.hpp"

#include <cmath>
#include <sstream>

#include "core/base/stopwatch.hpp"
#include "core/graph/tolerance.hpp"

namespace minnow::impl {
namespace {

std::string nameOf(const Candidate& candidate) {
    return formatted("{} {} ({})", candidate.info.api, candidate.index, candidate.info.name);
}

std::vector<Candidate> candidatesOf(std::span<const GpuApi> apis, CacheFile& cache,
                                    std::vector<std::string>& warnings) {
    std::vector<Candidate> candidates;
    for (const GpuApi& api : apis) {
        std::vector<gpu::DeviceInfo> devices;
        try {
            devices = api.list();
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a machine need not have every driver
        }
        for (int i = 0; i < std::ssize(devices); ++i) {
            if (devices[i].kind == gpu::DeviceInfo::Kind::Software) continue;
            const Candidate candidate{&api, i, devices[i]};
            if (const std::string marker = markerPath(cache, devices[i]); CrashMarker::wasLeft(marker)) {
                warnings.push_back(formatted(
                    "{} is avoided, since a process died while it compiled or tuned; remove \"{}\" to try it again",
                    nameOf(candidate), marker));
            } else {
                candidates.push_back(candidate);
            }
        }
    }
    return candidates;
}

/// Returns the cache key of a selection. It covers all that the result depends on, except the autotuning effort.
std::string keyOf(const Graph& graph, const Config& config, std::span<const Candidate> candidates) {
    std::string key =
        formatted("backend {} {} {} {} {} {}", config.gpu.isLowPrecision, static_cast<int>(config.gpu.storage),
                  config.cpu.threads, config.cpu.usesAllCores, config.cpu.instructionSet, config.session.strict);
    for (const Candidate& candidate : candidates) key += nameOf(candidate) + candidate.info.driver;
    key += joined(config.session.outputs);
    const Bindings sizes = hintsFor(graph, config.session.shapes);
    for (const Node& node : graph.nodes)
        key += formatted("{}{}", impl::nameOf(node.op), toText(evaluate(graph.resultOf(node).shape, sizes)));
    // A few bytes of each constant distinguish two trainings of one architecture.
    for (const Value& value : graph.values) {
        if (const Tensor* part = value.constant ? value.constant->parts()[0] : nullptr; part && part->count() > 0)
            key.append(part->data<char>(), std::min<size_t>(part->bytes(), 8));
    }
    return key;
}

/// Returns options under which every timed run has the same inputs and the same noise.
SessionOptions repeatable(SessionOptions options) {
    options.states.clear();
    options.seed = 0;
    return options;
}

/// A session on one device, with seeded inputs, for timing it and comparing its outputs.
class TimedSession {
public:
    TimedSession(const std::shared_ptr<cpu::Shared>& cpu, const Config& config,
                 const std::shared_ptr<const Graph>& graph, const std::shared_ptr<gpu::Shared>& gpu)
        : session_(graph, backendsOf(cpu, config, gpu), repeatable(config.session)) {
        for (uint32_t i = 0; i < graph->requiredInputs().size(); ++i) fillSeeded(session_.input(i), i);
        session_.run();
    }

    /// Returns the shortest time of a few runs, or of fewer if they are slow.
    double seconds() {
        constexpr int kRuns = 10;
        constexpr double kEnough = 0.3;
        double shortest = INFINITY;
        const Stopwatch all;
        for (int run = 0; run < kRuns && all.seconds() < kEnough; ++run) {
            session_.resetState();
            const Stopwatch watch;
            session_.run();
            shortest = std::min(shortest, watch.seconds());
        }
        return shortest;
    }

    double errorAgainst(TimedSession& expected) {
        double error = 0;
        for (size_t i = 0; i < session_.graph().outputs.size(); ++i)
            error = std::max(error, errorOf(session_.output(i), expected.session_.output(i)));
        return error;
    }

private:
    static std::vector<std::unique_ptr<Backend>> backendsOf(const std::shared_ptr<cpu::Shared>& cpu,
                                                            const Config& config,
                                                            const std::shared_ptr<gpu::Shared>& gpu) {
        std::vector<std::unique_ptr<Backend>> backends;
        if (gpu) backends.push_back(gpu::createBackend(gpu, config.gpu));
        backends.push_back(cpu::createBackend(cpu, config.cpu));
        return backends;
    }

    Session session_;
};

struct Selection {
    std::optional<Candidate> winner;
    std::vector<std::string> warnings;
    /// It says whether another selection would end the same way, so that this one can be cached.
    bool isCacheable = true;
};

/// Measures the CPU and each candidate. A slower GPU is closed at once, which frees its weights. The CPU gets a cache
/// of packed weights of its own for the same reason.
Selection measureAll(const std::shared_ptr<CacheFile>& cache, const Config& config,
                     const std::shared_ptr<const Graph>& graph, std::span<const Candidate> candidates) {
    const auto cpu = std::make_shared<cpu::Shared>();

    Config exact = config;
    exact.cpu.isLowPrecision = false;
    TimedSession expected(cpu, exact, graph, nullptr);
    double best = config.cpu.isLowPrecision ? TimedSession(cpu, config, graph, nullptr).seconds() : expected.seconds();
    Selection result;
    for (const Candidate& candidate : candidates) {
        const CrashMarker marker(markerPath(*cache, candidate.info));
        try {
            const std::shared_ptr<gpu::Shared> device = candidate.api->open(candidate.index, cache);
            TimedSession timed(cpu, config, graph, device);
            const double first = timed.errorAgainst(expected);
            const double seconds = timed.seconds();
            if (const double error = std::max(first, timed.errorAgainst(expected));
                error > toleranceFor(*graph, config.gpu.isLowPrecision))
                fail(Fault::Device, "its output differs from the CPU's by {:.2g}", error);
            if (seconds >= best) continue;
            best = seconds;
            result.winner = candidate;
            result.winner->opened = device;
        } catch (const Error& error) {
            result.isCacheable = result.isCacheable && error.fault() != Fault::OutOfMemory;
            result.warnings.push_back(formatted("{} is not used: {}", nameOf(candidate), error.what()));
        }
    }
    return result;
}

}  // namespace

std::optional<Candidate> findFastest(std::span<const GpuApi> apis, const std::shared_ptr<CacheFile>& cache,
                                     const Config& config, const std::shared_ptr<const Graph>& graph,
                                     std::vector<std::string>& warnings) {
    const std::vector<Candidate> candidates = candidatesOf(apis, *cache, warnings);
    if (candidates.empty()) return std::nullopt;
    // A record has the autotuning effort and the winner on its first line, and then a line for each warning.
    const std::string key = keyOf(*graph, config, candidates);
    const std::pair effort(std::max(static_cast<int>(config.gpu.tuning), static_cast<int>(gpu::Options::Tuning::None)),
                           gpu::budgetOf(config.gpu, candidates[0].info).seconds);
    std::istringstream record(cache->find(gpu::Cache::kAnyDevice, key).value_or(""));
    std::pair<int, double> before;
    std::string name;
    if (std::getline(record >> before.first >> before.second >> std::ws, name) && before >= effort) {
        for (std::string warning; std::getline(record, warning);) warnings.push_back(warning);
        const auto found =
            std::ranges::find(candidates, name, [](const Candidate& candidate) { return nameOf(candidate); });
        return found == candidates.end() ? std::nullopt : std::optional(*found);
    }

    Config watched = config;
    bool goesOn = true;
    watched.gpu.progress = [&](int64_t done, int64_t total) {
        return goesOn = goesOn && (!config.gpu.progress || config.gpu.progress(done, total));
    };
    Selection result;
    try {
        result = measureAll(cache, watched, graph, candidates);
    } catch (const Error& error) {
        result = {
            {}, {formatted("no GPU is tried, since the model does not run on seeded inputs: {}", error.what())}, false};
    }
    if (goesOn && result.isCacheable) {
        cache->put(gpu::Cache::kAnyDevice, key,
                   formatted("{} {} {}\n{}", effort.first, effort.second,
                             result.winner ? nameOf(*result.winner) : "cpu", joined(result.warnings, "\n")));
    }
    std::ranges::move(result.warnings, std::back_inserter(warnings));
    return result.winner;
}

}  // namespace minnow::impl
