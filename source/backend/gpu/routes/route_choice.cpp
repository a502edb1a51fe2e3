#include "backend/gpu/routes/route_choice.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "backend/gpu/kernels/cost.hpp"
#include "core/base/stopwatch.hpp"

namespace minnow::impl::gpu {
namespace {

/// The routes of choices that are alike.
struct Contest {
    struct Entry {
        size_t route;
        size_t firstStage = 0;
        size_t endStage = 0;
        double cost = 0;
    };

    std::string key;
    std::vector<Choice*> choices{};
    std::vector<Entry> entries{};  ///< The plain route is first.
    bool isRecalled = false;
    bool isSettled = false;

    void choose(size_t route) const {
        for (Choice* choice : choices) choice->chosen = route;
    }
};

/// What the speed of a choice's routes depends on.
std::string keyOf(const Choice& choice, const Schedule& schedule, const HomeOptions& options, const Bindings& sizes) {
    std::string key =
        formatted("route {} {} {} {}", options.narrows, options.usesImages, options.limits.matrix.has_value(),
                  joined(choice.routes, " ", [](const Route& route) { return route.name; }));
    for (const Region* member : choice.members) {
        key += member->name(nameOf(member->op));
        std::vector<const Placed*> touched = member->reads();
        touched.push_back(&member->output);
        for (const Placed* tensor : touched) {
            key += formatted("{}{}{}", toText(evaluate(tensor->layout.shape, sizes)), toText(tensor->layout.strides),
                             static_cast<int>(schedule.storages[tensor->storage].narrowing));
        }
    }
    return key;
}

/// The routes of all the contests, one after another. No route reuses the memory of its rivals' inputs or output.
Stages stagesOf(std::span<Contest> contests, const Schedule& schedule, const Hints& hints) {
    Stages stages(schedule, hints);
    for (Contest& contest : contests) {
        for (Contest::Entry& entry : contest.entries) {
            entry.firstStage = stages.designers.size();
            contest.choices[0]->routes[entry.route].add(stages);
            entry.endStage = stages.designers.size();
        }
        std::vector<const Placed*> shared = contest.choices[0]->inputs();
        shared.push_back(&contest.choices[0]->last().output);
        for (const Placed* tensor : shared) {
            Storage& storage = stages.schedule.storages[tensor->storage];
            storage.firstRegion = std::min(storage.firstRegion, static_cast<int>(contest.entries[0].firstStage));
            storage.lastRegion = static_cast<int>(stages.designers.size()) - 1;
        }
    }
    return stages;
}

/// What the cost of a route is multiplied by if it should be taken only where there is no other.
constexpr double kLastResort = 1000;

/// Whether one stage hands the next so much, as attention's scores can be, that memory matters more than speed.
bool passesHugeTensor(const Contest::Entry& entry, const Stages& stages) {
    const int64_t most = std::min<int64_t>(stages.hints.limits.bufferBytes, 256 << 20);
    for (size_t stage = entry.firstStage; stage + 1 < entry.endStage; ++stage) {
        const Storage& storage = stages.schedule.storages[stages.schedule.regions[stage].output.storage];
        if (bytesFor(storage.type, storage.count.evaluate(stages.hints.sizes)) > most) return true;
    }
    return false;
}

/// Chooses by the guessed costs, and keeps only the entries that are worth timing.
void estimate(Setup& setup, std::span<Contest> contests, const Schedule& schedule, const Hints& hints) {
    Weights pretended(nullptr);
    Assembly assembly(setup, stagesOf(contests, schedule, hints), pretended);
    for (Contest& contest : contests) {
        for (Contest::Entry& entry : contest.entries) {
            try {
                for (size_t stage = entry.firstStage; stage < entry.endStage; ++stage)
                    entry.cost += kLaunchCycles + assembly.generate(stage).variants[0].cost;
                if (passesHugeTensor(entry, assembly.stages())) entry.cost *= kLastResort;
            } catch (const Declined&) {
                entry.cost = INFINITY;
            }
        }
        const Contest::Entry best = std::ranges::min(contest.entries, {}, &Contest::Entry::cost);
        if (!contest.isRecalled) contest.choose(best.route);
        const auto isFar = [&](const Contest::Entry& entry) { return !(entry.cost < best.cost * setup.budget.slack); };
        if (std::ranges::count_if(contest.entries, isFar) + 2 > std::ssize(contest.entries)) contest.entries.clear();
        std::erase_if(contest.entries, [&](const Contest::Entry& entry) { return entry.route != 0 && isFar(entry); });
        contest.isSettled = contest.entries.empty() && setup.budget.slack > 0;
    }
}

/// The kernels that win stay in the cache, so the segment does not tune them again.
void time(Setup& setup, std::span<Contest> contests, const Schedule& schedule, const Hints& hints, Usage& usage) {
    Device& device = *setup.shared->device;
    Weights weights(&device);
    Assembly assembly(setup, stagesOf(contests, schedule, hints), weights);
    const Bindings sizes = assembly.prepare(usage);
    const Stopwatch watch;
    const Bench bench{assembly.stages().schedule, assembly.homes(), sizes, setup.options.narrows};
    for (Contest& contest : contests) {
        const Choice& choice = *contest.choices[0];
        if (setup.budget.isStopped || product(choice.last().output.layout.shape).evaluate(sizes) == 0) continue;
        std::vector<Trial::Entrant> entrants;
        for (const Contest::Entry& entry : contest.entries) {
            Trial::Entrant& entrant = entrants.emplace_back();
            for (const Kernel& kernel : assembly.kernels()) {
                if (kernel.stage >= entry.firstStage && kernel.stage < entry.endStage)
                    entrant.push_back(assembly.launchOf(kernel, sizes));
            }
        }
        Trial trial(device, bench, choice.inputs(), choice.last().output);
        contest.choose(contest.entries[trial.winner(entrants, entrants[0], usage).value_or(0)].route);
        contest.isSettled = setup.budget.hasTime();
    }
    usage.tuneSeconds += watch.seconds();
    setup.budget.spent += watch.seconds();
}

/// The contests that neither the options nor the cache decide.
std::vector<Contest> openContests(Setup& setup, const Schedule& schedule, const Hints& hints,
                                  std::span<Choice> choices) {
    std::map<std::string, Contest> alike;
    for (Choice& choice : choices) {
        const auto forced = std::ranges::find_if(
            choice.routes, [&](const Route& route) { return route.name.starts_with(setup.route); });
        if (!setup.route.empty() && forced != choice.routes.end()) {
            choice.chosen = forced - choice.routes.begin();
        } else if (choice.routes.size() > 1) {
            const std::string key = keyOf(choice, schedule, setup.options, hints.sizes);
            alike.try_emplace(key, Contest{key}).first->second.choices.push_back(&choice);
        }
    }
    std::vector<Contest> open;
    for (auto& [key, contest] : alike) {
        const std::vector<Route>& routes = contest.choices[0]->routes;
        const Verdict verdict = setup.shared->tuner->recall(key, setup.budget, true);
        const auto found = std::ranges::find(routes, verdict.name, &Route::name);
        contest.isRecalled = found != routes.end();
        if (contest.isRecalled) contest.choose(found - routes.begin());
        if (contest.isRecalled && verdict.suffices) continue;
        for (size_t route = 0; route < routes.size(); ++route) contest.entries.push_back({route});
        open.push_back(std::move(contest));
    }
    return open;
}

}  // namespace

Usage chooseRoutes(Setup& setup, const Schedule& schedule, const Hints& hints, std::span<Choice> choices) {
    Usage usage;
    std::vector<Contest> contests = openContests(setup, schedule, hints, choices);
    if (contests.empty()) return usage;
    estimate(setup, contests, schedule, hints);
    const auto close =
        std::ranges::stable_partition(contests, [](const Contest& contest) { return contest.entries.empty(); });
    // Half of the time is left for the kernels whose routes are not in doubt.
    const double seconds = std::exchange(setup.budget.seconds, std::midpoint(setup.budget.spent, setup.budget.seconds));
    try {
        if (!close.empty() && setup.budget.hasTime()) time(setup, close, schedule, hints, usage);
    } catch (const Declined&) {  // NOLINT(bugprone-empty-catch): the guesses stand
    }
    setup.budget.seconds = seconds;
    for (const Contest& contest : contests) {
        const Choice& choice = *contest.choices[0];
        setup.shared->tuner->remember(contest.key, choice.routes[choice.chosen].name, setup.budget, contest.isSettled);
    }
    return usage;
}

}  // namespace minnow::impl::gpu
