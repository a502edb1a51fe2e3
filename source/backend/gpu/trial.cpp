#include "backend/gpu/trial.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <set>
#include <utility>

#include "core/graph/probing.hpp"
#include "core/graph/walk.hpp"

namespace minnow::impl::gpu {

namespace {

bool quantizes(const Schedule& schedule) {
    return std::ranges::any_of(schedule.regions, [](const Region& region) {
        return std::ranges::count(region.epilogue.steps, Function::Quantize, &Expression::Step::function) > 0;
    });
}

}  // namespace

Trial::Trial(Device& device, const Bench& bench, const std::vector<const Placed*>& inputs, const Placed& output)
    : device_(device), bench_(bench), output_(output) {
    std::set<StorageId> filled;
    for (const Placed* read : inputs) {
        if (bench.schedule.storages[read->storage].constant || !filled.insert(read->storage).second) continue;
        device.write(bench.homes.placeOf(read->storage), seeded(read->storage).data());
    }
}

std::optional<size_t> Trial::winner(const std::vector<Entrant>& entrants, const Entrant& plain, Usage& usage) {
    usage.variantsTimed += std::ssize(entrants);
    for (const int64_t i : ranked(entrants)) {
        if (std::ranges::equal(entrants[i], plain, {}, &Launch::pipeline, &Launch::pipeline) ||
            agrees(entrants[i], plain))
            return i;
        ++usage.variantsDropped;
    }
    return std::nullopt;
}

/// The values repeat after a count that no tile divides.
Tensor Trial::seeded(StorageId storage) const {
    constexpr int64_t kPeriod = 2 * 1021;
    const DataType type = bench_.homes[storage].type;
    Tensor tensor(type, {bench_.homes.placeOf(storage).bytes * 8 / bitsOf(type)});
    Tensor period(type, {kPeriod});
    fillSeeded(period, storage);
    std::memcpy(tensor.data(), period.data(), std::min(period.bytes(), tensor.bytes()));
    for (size_t done = bytesFor(type, kPeriod); done < tensor.bytes(); done *= 2) {
        std::memcpy(tensor.data() + done, tensor.data(), std::min(done, tensor.bytes() - done));
    }
    return tensor;
}

// The samples are interleaved, so that a device whose clock is still rising favours nobody.
Sizes Trial::ranked(const std::vector<Entrant>& entrants) {
    constexpr size_t kSamples = 5;
    std::vector<Launch> launches;
    for (size_t i = 0; i < kSamples * entrants.size(); ++i)
        std::ranges::copy(entrants[i % entrants.size()], std::back_inserter(launches));
    const std::vector<double> times = device_.time(launches);
    std::vector<double> fastest(entrants.size(), INFINITY);
    auto next = times.begin();
    for (size_t i = 0; i < kSamples * entrants.size(); ++i) {
        const auto first = std::exchange(next, next + std::ssize(entrants[i % entrants.size()]));
        fastest[i % entrants.size()] = std::min(fastest[i % entrants.size()], std::reduce(first, next));
    }
    Sizes order = axesOf(entrants.size());
    std::ranges::stable_sort(order, {}, [&](int64_t i) { return fastest[i]; });
    return order;
}

/// Several times over: some drivers are wrong only now and then.

bool Trial::agrees(const Entrant& entrant, const Entrant& plain) {
    // The output is overwritten first, so that one run cannot pass with what the last one left.
    const Transfer& place = bench_.homes.placeOf(output_.storage);
    Tensor before = seeded(output_.storage);
    const auto run = [&](Commands& commands, Tensor& result) {
        commands.run(std::array{before.data()}, std::array{result.data()});
    };
    Tensor expected(before.type(), before.sizes());
    Tensor actual(before.type(), before.sizes());
    run(*device_.record({{place}, plain, {place}}), expected);
    const std::unique_ptr<Commands> commands = device_.record({{place}, entrant, {place}});
    constexpr int kRuns = 4;
    for (int i = 0; i < kRuns; ++i) {
        run(*commands, actual);
        if (std::memcmp(actual.data(), expected.data(), actual.bytes()) == 0) continue;
        if (!isClose(actual, expected)) return false;
        std::swap(actual, expected);  // The next runs should repeat it, which is quick to see.
    }
    return true;
}

/// Over the output's elements, and not its padding.
bool Trial::isClose(const Tensor& actual, const Tensor& expected) const {
    const Layout& layout = output_.layout;
    Axes order = axesOf(layout.rank());
    std::ranges::sort(order, std::greater(), [&](int64_t axis) { return layout.strides[axis].evaluate(bench_.sizes); });
    const Walk walk({layout}, order, bench_.sizes);
    const int64_t offset = layout.offset.evaluate(bench_.sizes);
    double largest = 0;
    std::vector<double> distances;
    for (int64_t start = 0; start < walk.count(); start += walk.stretch()) {
        for (int64_t i = 0, at = offset + walk.offset(0, start); i < walk.stretch(); ++i, at += walk.stride(0)) {
            const double x = actual.real(at);
            const double y = expected.real(at);
            if (std::isfinite(y)) largest = std::max(largest, std::abs(y));
            if (x == y || (std::isnan(x) && std::isnan(y))) continue;
            if (!isFloat(actual.type()) || !std::isfinite(x - y)) return false;
            distances.push_back(std::abs(x - y));
        }
    }
    // At low precision, one of the two may round its factors and the other not.
    const double allowed = largest * (bitsOf(actual.type()) == 16 ? 2e-2 : bench_.isLowPrecision ? 5e-3 : 1e-3);
    if (!quantizes(bench_.schedule))
        return std::ranges::all_of(distances, [&](double distance) { return distance <= allowed; });
    // A sum near a tie may land on either step. So a few may be off by more.
    const auto outliers = std::ranges::count_if(distances, [&](double distance) { return distance > allowed; });
    return outliers <= 1 + walk.count() / (bench_.isLowPrecision ? 4 : 100) &&
           std::ranges::all_of(distances, [&](double distance) { return distance <= largest / 8; });
}

}  // namespace minnow::impl::gpu
