#pragma once

#include "backend/gpu/tuner.hpp"

namespace minnow::impl::gpu {

/// A device, with what all sessions on it share.
struct Shared {
    Shared(std::string_view api, Creators<Create> creators, std::unique_ptr<Device> opened)
        : api(api), creators(creators), device(std::move(opened)), weights(*device), tuner(*device) {}

    std::string_view api;
    Creators<Create> creators;
    std::unique_ptr<Device> device;
    Weights weights;
    Tuner tuner;
};

struct Options {
    /// The numbers are those of `minnow_tuning` and `minnow_storage`.
    enum class Tuning : uint8_t { Auto, None, Fast, Wide, Heavy };
    enum class Storage : uint8_t { Auto, Image, Buffer };

    Tuning tuning = Tuning::Auto;
    Storage storage = Storage::Auto;
    /// In place of the device's own, to try what a lesser device would do.
    std::optional<Limits> limits{};
};

std::unique_ptr<Backend> createBackend(std::shared_ptr<Shared> shared, const Options& options);

}  // namespace minnow::impl::gpu
