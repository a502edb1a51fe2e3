#include "backend/gpu/memory/transfers.hpp"

#include <utility>

#include "core/base/os/process.hpp"

namespace minnow::impl::gpu {

/// A tensor's elements in a device buffer. This is the only implementation of DeviceData, and it may outlive the
/// session that made it.
struct Transfers::Copy final : DeviceData {
    Copy(const Shared& shared, std::shared_ptr<Memory> buffer, int64_t size)
        : cache(shared.cache), device(shared.device), memory(std::move(buffer)), bytes(size) {}

    void fetch(std::span<std::byte> to) const override {
        const Transfer from{memory.get(), 0, std::min<int64_t>(std::ssize(to), bytes)};
        device->record({.downloads = {from}})->run({}, std::array{to.data()});
    }

    std::shared_ptr<Cache> cache;  ///< This keeps the cache alive, since the device refers to it.
    std::shared_ptr<Device> device;
    std::shared_ptr<Memory> memory;
    int64_t bytes;
};

Transfers::Transfers(const std::shared_ptr<Shared>& shared, const Schedule& segment) : shared_(shared) {
    for (StorageId id = 0; id < std::ssize(segment.storages); ++id) {
        const Storage& storage = segment.storages[id];
        if (storage.kind == Storage::Kind::Input || storage.kind == Storage::Kind::Output)
            ports_.push_back({id, &storage});
    }
    uploads_.reserve(ports_.size());
    downloads_.reserve(ports_.size() + 1);
}

void Transfers::place(const Allocations& allocations, const Bindings& sizes) {
    for (Port& port : ports_) {
        port.lastHost = nullptr;
        port.allocation = allocations.placeOf(port.id);
        port.allocation.bytes = bytesFor(port.storage->type, product(port.storage->layout.shape).evaluate(sizes));
    }
}

std::shared_ptr<const Transfers::Copy> Transfers::copyHere(Tensor& tensor) const {
    auto copy = std::static_pointer_cast<const Copy>(tensor.deviceData());
    if (copy && copy->device == shared_->device) return copy;
    tensor.fetch();
    return nullptr;
}

std::shared_ptr<const Transfers::Copy> Transfers::peerFor(const Port& port, Tensor& tensor) const {
    if (port.isInput()) return copyHere(tensor);
    if (!tensor.mayStayOnDevice()) return nullptr;
    if (port.peer && port.peer->bytes >= port.allocation.bytes) return port.peer;
    return std::make_shared<const Copy>(*shared_, shared_->device->createBuffer(port.allocation.bytes),
                                        port.allocation.bytes);
}

// Pinning is slow, so it waits for the second run in a row with the same memory and sizes. The app may free memory that
// it has bound, so that is never pinned.
bool Transfers::updatePin(Port& port, const Tensor& tensor) const {
    constexpr int64_t kMinBytes = 128 << 10;
    const int64_t bytes = port.allocation.bytes;
    const std::shared_ptr<std::byte> host = port.peer || bytes < kMinBytes ? nullptr : tensor.ownMemory();
    const bool isSettled = std::exchange(port.lastHost, host.get()) == host.get();
    if (port.pin && port.pin->host == host && port.pin->bytes >= bytes && port.pin->forks == forkCount()) return false;
    const bool wasPinned = port.pin && port.pin->memory;
    port.pin.reset();
    if (host && isSettled)
        port.pin = Pin{host, shared_->device->pin({host.get(), static_cast<size_t>(bytes)}), bytes, forkCount()};
    return wasPinned || (port.pin && port.pin->memory);
}

void Transfers::unpin() {
    for (Port& port : ports_) port.pin.reset();
}

void Transfers::persist(const Port& port, Tensor& tensor, const std::shared_ptr<Memory>& buffer) const {
    if (const auto copy = copyHere(tensor); copy && copy->memory == buffer) return;
    tensor.fetch();
    shared_->device->write(port.allocation, tensor.data());
    tensor.setDeviceData(std::make_shared<const Copy>(*shared_, buffer, port.allocation.bytes));
}

bool Transfers::prepare(std::span<Tensor> tensors, const Allocations& allocations) {
    uploads_.clear();
    downloads_.clear();
    bool changes = false;
    for (Port& port : ports_) {
        Tensor& tensor = tensors[port.storage->value];
        if (port.storage->persists && port.allocation.bytes > 0) persist(port, tensor, allocations.ownBuffer(port.id));
        if (!port.moves()) continue;
        const std::shared_ptr<const Copy> peer = peerFor(port, tensor);
        changes = std::exchange(port.peer, peer) != peer || changes;
        changes = updatePin(port, tensor) || changes;
        (port.isInput() ? uploads_ : downloads_).push_back(tensor.data());
    }
    return changes;
}

void Transfers::addTo(Recording& recording) const {
    for (const Port& port : ports_) {
        if (!port.moves()) continue;
        Transfer& transfer = (port.isInput() ? recording.uploads : recording.downloads).emplace_back(port.allocation);
        // A peer buffer that is too small is left out: prepare() replaces it before the run.
        if (port.peer && port.peer->bytes >= port.allocation.bytes) transfer.peer = port.peer->memory.get();
        if (port.pin && port.pin->bytes >= port.allocation.bytes) transfer.peer = port.pin->memory.get();
    }
}

void Transfers::finish(std::span<Tensor> tensors) const {
    for (const Port& port : ports_) {
        if (!port.isInput()) tensors[port.storage->value].setDeviceData(port.moves() ? port.peer : nullptr);
    }
}

}  // namespace minnow::impl::gpu
