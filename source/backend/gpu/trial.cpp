#include "backend/gpu/trial.hpp"
#include <array>
#include <cmath>
#include <cstring>
#include <random>
#include <set>
#include "core/graph/walk.hpp"

namespace minnow::impl::gpu {

Trial::Trial(Device& device, const Schedule& schedule, const Homes& homes, const Bindings& sizes, const Kernel& kernel)
    : device_(device), homes_(homes), sizes_(sizes), kernel_(kernel) {
    std::set<StorageId> filled;
    for (const Placed* read : kernel.region->reads()) {
        if (schedule.storages[read->storage].constant || !filled.insert(read->storage).second) continue;
        device.write(homes.placeOf(read->storage), seeded(read->storage).data());
    }
}

/// Floats from -1 to 1, or 0 and 1. They repeat after a count that no tile divides.
Tensor Trial::seeded(StorageId storage) const {
    constexpr int64_t kPeriod = 2 * 1021;
    const DataType type = homes_[storage].type;
    Tensor tensor(type, {homes_.placeOf(storage).bytes * 8 / bitsOf(type)});
    std::minstd_rand random(storage + 1);
    for (int64_t i = 0; i < std::min(kPeriod, tensor.count()); ++i) {
        const double share = static_cast<double>(random()) * 0x1p-30;
        tensor.setReal(i, isFloat(type) ? share - 1 : std::floor(share));
    }
    for (size_t done = bytesFor(type, kPeriod); done < tensor.bytes(); done *= 2) {
        std::memcpy(tensor.data() + done, tensor.data(), std::min(done, tensor.bytes() - done));
    }
    return tensor;
}

// The samples are interleaved, so that a device whose clock is still rising favours nobody.
std::vector<Trial::Entrant> Trial::ranked(const std::vector<Entrant>& entrants) {
    constexpr int kSamples = 5;
    std::vector<Launch> launches;
    for (size_t i = 0; i < kSamples * entrants.size(); ++i) launches.push_back(launchOf(entrants[i % entrants.size()]));
    const std::vector<double> times = device_.time(launches);
    Sizes order = axesOf(times.size());
    std::ranges::stable_sort(order, {}, [&](int64_t i) { return times[i]; });
    std::vector<Entrant> result;
    for (const int64_t i : order) {
        const Entrant& entrant = entrants[i % entrants.size()];
        if (std::ranges::count(result, entrant.variant, &Entrant::variant) == 0) result.push_back(entrant);
    }
    return result;
}

bool Trial::agrees(const Entrant& entrant, const Entrant& plain) {
    // The output is overwritten first, so that one run cannot pass with what the last one left.
    const Transfer& place = homes_.placeOf(kernel_.region->output.storage);
    Tensor before = seeded(kernel_.region->output.storage);
    const auto run = [&](Commands& commands, Tensor& result) {
        commands.run(std::array{before.data()}, std::array{result.data()});
    };
    Tensor expected(before.type(), before.sizes());
    Tensor actual(before.type(), before.sizes());
    run(*device_.record({{place}, {launchOf(plain)}, {place}}), expected);
    const std::unique_ptr<Commands> commands = device_.record({{place}, {launchOf(entrant)}, {place}});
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
    const Layout& layout = kernel_.region->output.layout;
    Axes order = axesOf(layout.rank());
    std::ranges::sort(order, std::greater(), [&](int64_t axis) { return layout.strides[axis].evaluate(sizes_); });
    const Walk walk({layout}, order, sizes_);
    const int64_t offset = layout.offset.evaluate(sizes_);
    double largest = 0;
    double furthest = 0;
    for (int64_t start = 0; start < walk.count(); start += walk.stretch()) {
        for (int64_t i = 0, at = offset + walk.offset(0, start); i < walk.stretch(); ++i, at += walk.stride(0)) {
            const double x = actual.real(at);
            const double y = expected.real(at);
            if (std::isfinite(y)) largest = std::max(largest, std::abs(y));
            if (x == y || (std::isnan(x) && std::isnan(y))) continue;
            if (!isFloat(actual.type()) || !std::isfinite(x - y)) return false;
            furthest = std::max(furthest, std::abs(x - y));
        }
    }
    return furthest <= largest * (bitsOf(actual.type()) == 16 ? 2e-2 : 1e-3);
}

}  // namespace minnow::impl::gpu
