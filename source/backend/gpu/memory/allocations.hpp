#pragma once

#include "backend/gpu/codegen/coordinates.hpp"
#include "backend/gpu/device.hpp"
#include "core/schedule/memory_budget.hpp"
#include "core/schedule/schedule.hpp"

namespace minnow::impl::gpu {

constexpr int64_t kVectorBytes = kLanes * sizeof(float);

/// What a kernel's text must know of where a storage lives.
struct Allocation {
    DataType type = DataType::Float32;  ///< As it is stored.
    /// Vector v of the storage is the texel (v % imageWidth, v / imageWidth). 0 for a place in a buffer.
    Dim imageWidth = 0;
    int buffer = 0;  ///< Negative for one of its own.

    bool isImage() const { return imageWidth != 0; }
    bool operator==(const Allocation&) const = default;
};

struct MemoryOptions {
    Limits limits;
    bool usesImages = false;
    bool usesFp16 = false;  ///< Whether what may be kept in 16 bits is.
};

/// The device memory of one segment, constants aside: a few large buffers, and a pool of images.
class Allocations {
public:
    /// Gives an image to each scratch storage that fits one at the hinted sizes, if it uses any.
    Allocations(Device& device, const MemoryOptions& options, const Schedule& schedule, const Bindings& hints);

    /// Plans and allocates for these sizes, and binds each storage's startOf(). A Allocation changes only when a limit
    /// of the device is crossed. `claim`, if any, is raised before each allocation.
    void place(Bindings& bindings, MemoryClaim* claim = nullptr);

    /// Until the next place().
    void release();
    /// The buffer of a storage that persists, which nothing else lies in.
    const std::shared_ptr<Memory>& ownBuffer(StorageId storage) const { return own_.at(storage).memory; }

    const std::vector<Allocation>& all() const { return allocations_; }
    const Allocation& operator[](StorageId storage) const { return allocations_[storage]; }
    const Memory* memoryOf(StorageId storage) const { return places_[storage].memory; }
    /// All of the storage, padding included.
    const Transfer& placeOf(StorageId storage) const { return places_[storage]; }
    /// The storage's first element in its buffer, as a symbol.
    static Dim startOf(StorageId storage);
    /// A symbol that bindPinned() binds to this number. As an argument, it lets kernels that differ in it share a
    /// program.
    Dim pinned(int64_t number);
    void bindPinned(Bindings& bindings) const { bindings.insert(pinned_.begin(), pinned_.end()); }
    /// Whether it involves either kind of symbol.
    static bool isStart(const Dim& value);
    int64_t bytes() const;

private:
    struct Extent {
        int64_t width;
        int64_t height;
    };
    struct Buffer {
        std::shared_ptr<Memory> memory;
        int64_t bytes = 0;
    };
    struct Image {
        std::unique_ptr<Memory> memory;
        Extent extent;
        DataType type;
        int busyUntil;  ///< The last region that uses it.
    };

    std::optional<Extent> extentOf(const Storage& storage, const Dim& width, const Bindings& bindings) const;
    void chooseImage(StorageId id, const Bindings& hints);
    int64_t bufferBytes(StorageId id, const Bindings& bindings) const;
    /// Throws Declined for the nodes that read or write a storage that no buffer can hold.
    void declineOversized(const Bindings& bindings) const;
    void placeImages(const Bindings& bindings, MemoryClaim* claim);
    void placeBuffers(Bindings& bindings, MemoryClaim* claim);
    void reserve(Buffer& buffer, int64_t bytes, MemoryClaim* claim);

    Device& device_;
    const Limits& limits_;
    const Schedule& schedule_;
    std::vector<Allocation> allocations_;
    std::vector<Transfer> places_;
    Bindings pinned_;
    std::vector<Buffer> buffers_;
    std::map<StorageId, Buffer> own_;
    std::vector<Image> images_;
};

}  // namespace minnow::impl::gpu
