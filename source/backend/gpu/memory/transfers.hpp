#pragma once

#include "backend/gpu/compiled_segment.hpp"

namespace minnow::impl::gpu {

/// How a segment's inputs and outputs reach their homes and leave them: through the host, or through a buffer on the
/// device that a tensor holds as its DeviceData. A storage that persists is that buffer itself.
class Transfers {
public:
    /// Both outlive it.
    Transfers(const std::shared_ptr<Shared>& shared, const Schedule& segment);

    void place(const Allocations& allocations, const Bindings& sizes);
    /// Before a run. Returns whether the transfers are other than those that addTo() last gave.
    bool follow(std::span<Tensor> tensors, const Allocations& allocations);
    void addTo(Recording& recording) const;
    /// One for each of those.
    std::span<std::byte* const> uploads() const { return uploads_; }
    std::vector<std::byte*>& downloads() { return downloads_; }
    /// After the run.
    void deliver(std::span<Tensor> tensors) const;

private:
    struct Copy;

    struct Port {
        StorageId id;
        const Storage* storage;
        Transfer allocation{};
        std::shared_ptr<const Copy> peer{};

        bool isInput() const { return storage->kind == Storage::Kind::Input; }
        bool moves() const { return allocation.bytes > 0 && !storage->persists; }
    };

    /// The tensor's DeviceData if that is on this device. Else the tensor is brought to the host.
    std::shared_ptr<const Copy> copyHere(Tensor& tensor) const;
    std::shared_ptr<const Copy> peerFor(const Port& port, Tensor& tensor) const;
    void keep(const Port& port, Tensor& tensor, const std::shared_ptr<Memory>& buffer) const;

    const std::shared_ptr<Shared>& shared_;
    std::vector<Port> ports_;
    std::vector<std::byte*> uploads_;
    std::vector<std::byte*> downloads_;
};

}  // namespace minnow::impl::gpu
