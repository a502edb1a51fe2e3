#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "backend/gpu/device.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/tensor.hpp"

namespace minnow::impl::gpu {

/// The constants on one device, in a few large buffers, since a kernel may bind as few as four. Each is uploaded
/// once for all sessions.
class Weights {
public:
    struct Place {
        const Memory* buffer;
        int64_t start;  ///< In vectors.
        DataType type;

        /// What lies `offset` bytes on, which is a multiple of 64.
        Place part(int64_t offset, DataType as) const {
            return {buffer, (start * bytesFor(type, 4) + offset) / bytesFor(as, 4), as};
        }
    };

    /// What a segment's constants are expected to take, so that a new buffer has room for those still to come.
    struct Demand {
        int64_t bytes;
        int64_t bufferLimit;
        double seconds = 0;  ///< Spent on them so far.
    };

    /// How a constant's floats are to lie: those that `from` picks, in its row-major order, with the last axis padded
    /// to whole vectors.
    struct Form {
        Layout from;
        bool usesFp16;  ///< In 16 bits, unless one is too large.
        /// If not empty, a matrix by which the axes before the last two are multiplied.
        std::span<const float> mix;

        Shape shape() const;
    };

    /// Without a device it only pretends, for kernels that will never run.
    explicit Weights(Device* device) : device_(device) {}

    /// The constant as it is.
    Place plain(const Constant& constant, Demand& demand);
    Place repacked(const Constant& constant, const Form& form, Demand& demand);
    /// `count` bytes, zeros at first, that fill(to) makes of the constant. Their type is uint8.
    Place custom(const Constant& constant, const std::string& form, int64_t count, Demand& demand,
                 const std::function<void(std::byte*)>& fill);
    /// Small constants are uploaded together. This must be called before a kernel reads any.
    void flush(Demand& demand);

private:
    template <class Make>
    Place place(const Constant& constant, const std::string& form, Demand& demand, Make make);

    void upload();

    Device* device_;
    std::mutex mutex_;
    std::map<std::pair<Constant, std::string>, Place> places_;
    std::vector<std::unique_ptr<Memory>> buffers_;
    int64_t used_ = 0;  ///< Of the last buffer.
    int64_t capacity_ = 0;
    std::vector<std::byte> pending_;  ///< What comes before `used_`, and is not there yet.
};

}  // namespace minnow::impl::gpu
