#pragma once

#include "backend/gpu/device.hpp"
#include "core/base/store.hpp"
#include "core/graph/layout.hpp"
#include "core/graph/tensor.hpp"

namespace minnow::impl::gpu {

/// The constants on one device. Each is uploaded once for all sessions.
class Weights {
public:
    explicit Weights(Device& device) : device_(device) {}

    /// The constant as it is.
    const Memory& plain(const Constant& constant);
    /// The elements that `from` picks, in its row-major order, with the last axis padded to whole vectors.
    const Memory& repacked(const Constant& constant, const Layout& from);

private:
    Device& device_;
    Store<std::pair<Constant, std::string>, std::unique_ptr<Memory>> buffers_;
};

}  // namespace minnow::impl::gpu
