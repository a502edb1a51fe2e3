#pragma once

#include "backend/gpu/device.hpp"
#include "core/session/schedule.hpp"

namespace minnow::impl::gpu {

/// Kernels move this many floats at once. It is also the size of a texel.
constexpr int64_t kLanes = 4;
constexpr int64_t kVectorBytes = kLanes * sizeof(float);

/// What a kernel's text must know of where a storage lives.
struct Home {
    /// Vector v of the storage is the texel (v % imageWidth, v / imageWidth). 0 for a place in a buffer.
    Dim imageWidth = 0;
    int buffer = 0;

    bool isImage() const { return imageWidth != 0; }
    bool operator==(const Home&) const = default;
};

/// The device memory of one segment, constants aside: a few large buffers, and a pool of images.
class Homes {
public:
    /// Gives an image to each scratch storage that fits one at the hinted sizes, if `useImages`.
    Homes(Device& device, const Limits& limits, const Schedule& schedule, bool useImages, const Bindings& hints);

    /// Plans and allocates for these sizes, and binds each storage's startOf(). A Home changes only when a limit
    /// of the device is crossed.
    void place(Bindings& bindings);

    const std::vector<Home>& all() const { return homes_; }
    const Home& operator[](StorageId storage) const { return homes_[storage]; }
    const Memory* memoryOf(StorageId storage) const { return memories_[storage]; }
    /// The storage's first float in its buffer, as a symbol.
    static Dim startOf(StorageId storage);
    static bool isStart(const Dim& value);
    int64_t bytes() const;

private:
    struct Extent {
        int64_t width;
        int64_t height;
    };
    struct Buffer {
        std::unique_ptr<Memory> memory;
        int64_t bytes = 0;
    };
    struct Image {
        std::unique_ptr<Memory> memory;
        Extent extent;
        int busyUntil;  ///< The last region that uses it.
    };

    std::optional<Extent> extentOf(const Storage& storage, const Dim& width, const Bindings& bindings) const;
    void placeImages(const Bindings& bindings);
    void placeBuffers(Bindings& bindings);

    Device& device_;
    const Limits& limits_;
    const Schedule& schedule_;
    std::vector<Home> homes_;
    std::vector<const Memory*> memories_;
    std::vector<Buffer> buffers_;
    std::vector<Image> images_;
};

}  // namespace minnow::impl::gpu
