#include "backend/gpu/transfers.hpp"

#include <utility>

namespace minnow::impl::gpu {

/// The one kind of Remote. It may outlive the session that made it.
struct Transfers::Copy final : Remote {
    Copy(const Shared& shared, std::shared_ptr<Memory> buffer, int64_t size)
        : cache(shared.cache), device(shared.device), memory(std::move(buffer)), bytes(size) {}

    void fetch(std::span<std::byte> to) const override {
        const Transfer from{memory.get(), 0, std::min<int64_t>(std::ssize(to), bytes)};
        device->record({.downloads = {from}})->run({}, std::array{to.data()});
    }

    std::shared_ptr<Cache> cache;  ///< The device refers to it.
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

void Transfers::place(const Homes& homes, const Bindings& sizes) {
    for (Port& port : ports_) {
        port.home = homes.placeOf(port.id);
        port.home.bytes = bytesFor(port.storage->type, product(port.storage->layout.shape).evaluate(sizes));
    }
}

std::shared_ptr<const Transfers::Copy> Transfers::copyHere(Tensor& tensor) const {
    auto copy = std::static_pointer_cast<const Copy>(tensor.remote());
    if (copy && copy->device == shared_->device) return copy;
    tensor.fetch();
    return nullptr;
}

std::shared_ptr<const Transfers::Copy> Transfers::peerFor(const Port& port, Tensor& tensor) const {
    if (port.isInput()) return copyHere(tensor);
    if (!tensor.mayStayRemote()) return nullptr;
    if (port.peer && port.peer->bytes >= port.home.bytes) return port.peer;
    return std::make_shared<const Copy>(*shared_, shared_->device->createBuffer(port.home.bytes), port.home.bytes);
}

void Transfers::keep(const Port& port, Tensor& tensor, const std::shared_ptr<Memory>& buffer) const {
    if (const auto copy = copyHere(tensor); copy && copy->memory == buffer) return;
    tensor.fetch();
    shared_->device->write(port.home, tensor.data());
    tensor.setRemote(std::make_shared<const Copy>(*shared_, buffer, port.home.bytes));
}

bool Transfers::follow(std::span<Tensor> tensors, const Homes& homes) {
    uploads_.clear();
    downloads_.clear();
    bool changes = false;
    for (Port& port : ports_) {
        Tensor& tensor = tensors[port.storage->value];
        if (port.storage->persists && port.home.bytes > 0) keep(port, tensor, homes.ownBuffer(port.id));
        if (!port.moves()) continue;
        const std::shared_ptr<const Copy> peer = peerFor(port, tensor);
        changes = std::exchange(port.peer, peer) != peer || changes;
        (port.isInput() ? uploads_ : downloads_).push_back(tensor.data());
    }
    return changes;
}

void Transfers::addTo(Recording& recording) const {
    for (const Port& port : ports_) {
        if (!port.moves()) continue;
        Transfer& transfer = (port.isInput() ? recording.uploads : recording.downloads).emplace_back(port.home);
        // One that is too small is replaced before the run.
        if (port.peer && port.peer->bytes >= port.home.bytes) transfer.peer = port.peer->memory.get();
    }
}

void Transfers::deliver(std::span<Tensor> tensors) const {
    for (const Port& port : ports_) {
        if (!port.isInput()) tensors[port.storage->value].setRemote(port.moves() ? port.peer : nullptr);
    }
}

}  // namespace minnow::impl::gpu
