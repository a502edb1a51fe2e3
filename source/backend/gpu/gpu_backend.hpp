#pragma once

#include "backend/gpu/profiles.hpp"
#include "backend/gpu/tuning/autotuner.hpp"
#include "core/base/os/process.hpp"

namespace minnow::impl::gpu {

/// A device, with what a model's sessions on it share. A copy is for another model, and has weights of its own.
struct Shared {
    Shared(std::unique_ptr<Device> opened, std::shared_ptr<Cache> kept)
        : cache(std::move(kept)), device(std::move(opened)), autotuner(std::make_shared<Autotuner>(*device, *cache)) {}
    Shared(const Shared& other)
        : cache(other.cache), device(other.device), autotuner(other.autotuner), process(other.process) {}

    /// Fails in a forked child, where the driver's threads are gone.
    void expectUsable() const;

    std::shared_ptr<Cache> cache;
    std::shared_ptr<Device> device;
    std::shared_ptr<Autotuner> autotuner;
    ForkGuard process;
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

    Progress progress{};
    /// The model's, for a device with no compiler.
    const Programs* programs = nullptr;
    /// What the device is taken for. One with no compiler takes the best that `programs` are for.
    const Profile* profile = nullptr;
};

/// Choices that the backend otherwise makes itself. Tests set them to reach every kernel, and no app can.
struct Overrides {
    /// These replace the device's limits, to show what a lesser device would do.
    std::optional<Limits> limits{};
    /// An untuned kernel takes this variant, counted from the most promising and wrapping round.
    size_t candidate = 0;
    /// A route whose name starts so is taken wherever there is one.
    std::string route{};
    /// A kernel that has this algorithm takes only its variants as candidates.
    std::string algorithm{};
    /// If false, every dispatch waits for the one before it.
    bool overlaps = true;
};

Budget budgetOf(const Options& options, const DeviceInfo& device);

std::unique_ptr<Backend> createBackend(std::shared_ptr<Shared> shared, const Options& options,
                                       const Overrides& overrides = {});

}  // namespace minnow::impl::gpu
