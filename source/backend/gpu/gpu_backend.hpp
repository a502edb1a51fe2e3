#pragma once

#include "backend/gpu/profiles.hpp"
#include "backend/gpu/tuner.hpp"
#include "core/base/process.hpp"

namespace minnow::impl::gpu {

/// A device, with what a model's sessions on it share. A copy is for another model, and has weights of its own.
struct Shared {
    Shared(std::unique_ptr<Device> opened, std::shared_ptr<Cache> kept)
        : cache(std::move(kept)), device(std::move(opened)), tuner(std::make_shared<Tuner>(*device, *cache)) {}
    Shared(const Shared& other)
        : cache(other.cache), device(other.device), tuner(other.tuner), process(other.process) {}

    /// Fails in a forked child, where the driver's threads are gone.
    void expectUsable() const;

    std::shared_ptr<Cache> cache;
    std::shared_ptr<Device> device;
    std::shared_ptr<Tuner> tuner;
    HomeProcess process;
    Weights weights{device.get()};
};

struct Options {
    /// The numbers are those of `minnow_tuning` and `minnow_storage`.
    enum class Tuning : uint8_t { Auto, None, Fast, Wide, Heavy };
    enum class Storage : uint8_t { Auto, Image, Buffer };

    Tuning tuning = Tuning::Auto;
    Storage storage = Storage::Auto;
    bool isLowPrecision = false;
    double tuningSeconds = -1;  ///< Negative for the level's own.
    /// In place of the device's own, to try what a lesser device would do.
    std::optional<Limits> limits{};
    /// The variant that an untuned kernel takes, counted round from the most promising, so that a test can try each.
    size_t candidate = 0;
    /// The start of the name of a route that is taken wherever there is one, so that a test can try each.
    std::string route{};
    /// Likewise for an algorithm. If a kernel has it, the candidates are its variants.
    std::string algorithm{};
    /// Whether launches that do not depend on each other may run side by side.
    bool overlaps = true;
    Progress progress{};
    /// The model's, for a device with no compiler.
    const Programs* programs = nullptr;
    /// What the device is taken for. One with no compiler takes the best that `programs` are for.
    const Profile* profile = nullptr;
};

Budget budgetOf(const Options& options, const DeviceInfo& device);

std::unique_ptr<Backend> createBackend(std::shared_ptr<Shared> shared, const Options& options);

}  // namespace minnow::impl::gpu
