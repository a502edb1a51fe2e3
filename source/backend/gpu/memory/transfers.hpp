// Uploads and downloads of a segment's inputs and outputs. The executable calls it around each run. It also lets state
// and KV caches stay on the device from one run to the next.

#pragma once

#include "backend/gpu/compiled_segment.hpp"

namespace minnow::impl::gpu {

/// Moves a segment's inputs and outputs into and out of their allocations. The other end of a transfer is host memory,
/// or a device buffer that the tensor holds as its DeviceData. A persistent storage is itself that buffer.
class Transfers {
public:
    /// Both arguments must outlive this object.
    Transfers(const std::shared_ptr<Shared>& shared, const Schedule& segment);

    /// Updates the memory range of each input and output after a resize.
    void place(const Allocations& allocations, const Bindings& sizes);
    /// Finds where each tensor is before a run. Returns whether the transfers differ from those that addTo() last
    /// added, in which case the commands must be recorded again.
    bool prepare(std::span<Tensor> tensors, const Allocations& allocations);
    void addTo(Recording& recording) const;
    /// These return the host address for each transfer that addTo() adds.
    std::span<std::byte* const> uploads() const { return uploads_; }
    std::vector<std::byte*>& downloads() { return downloads_; }
    /// Tells each output tensor, after the run, whether its elements are on the host or in a device buffer.
    void finish(std::span<Tensor> tensors) const;
    /// Lets go of all pinned host memory. No recorded commands may refer to it.
    void unpin();

private:
    struct Copy;

    /// A tensor's host memory while it is pinned, which saves the copy through a staging buffer.
    struct Pin {
        std::shared_ptr<std::byte> host;
        std::unique_ptr<Memory> memory;  ///< It is null if the device has refused.
        int64_t bytes;
        int forks;  ///< After a fork, copy-on-write may give the host other pages than the pinned ones.
    };

    /// One input or output of the segment.
    struct Port {
        StorageId id;
        const Storage* storage;
        Transfer allocation{};
        std::shared_ptr<const Copy> peer{};  ///< The device buffer at the other end, or null for the host.
        std::optional<Pin> pin{};
        const std::byte* lastHost = nullptr;  ///< The memory that the last run used, unless a resize came after it.

        bool isInput() const { return storage->kind == Storage::Kind::Input; }
        bool moves() const { return allocation.bytes > 0 && !storage->persists; }
    };

    /// Returns the tensor's DeviceData if that is on this device. Otherwise it fetches the tensor to the host, and
    /// returns null.
    std::shared_ptr<const Copy> copyHere(Tensor& tensor) const;
    std::shared_ptr<const Copy> peerFor(const Port& port, Tensor& tensor) const;
    /// Pins or unpins the tensor's memory, and returns whether it did either.
    bool updatePin(Port& port, const Tensor& tensor) const;
    /// Uploads a persistent tensor into its `buffer`, unless it is there already.
    void persist(const Port& port, Tensor& tensor, const std::shared_ptr<Memory>& buffer) const;

    const std::shared_ptr<Shared>& shared_;
    std::vector<Port> ports_;
    std::vector<std::byte*> uploads_;
    std::vector<std::byte*> downloads_;
};

}  // namespace minnow::impl::gpu
