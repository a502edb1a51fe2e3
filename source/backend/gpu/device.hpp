#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/tensor/data_type.hpp"

// What the shared GPU code needs from an API. Every failure is an Error, and any thread may call anything.

namespace minnow::impl::gpu {

using Workgroup = std::array<int, 3>;

/// A product that a subgroup calculates at once, with factors in 16 bits and sums in 32: [rows, depth] by
/// [depth, columns].
struct CooperativeMatrix {
    int rows;
    int columns;
    int depth;
    int subgroup;  ///< Its invocations.
};

struct Limits {
    int64_t invocations = 0;  ///< In one workgroup.
    Workgroup workgroup{};
    int64_t sharedBytes = 0;
    int64_t bufferBytes = 0;  ///< That one binding can reach.
    int64_t buffers = 0;      ///< That one kernel can bind.
    int64_t images = 0;       ///< That one kernel can read. 0 if the device has none.
    int64_t imageWidth = 0;
    int64_t imageHeight = 0;
    bool hasHalfArithmetic = false;
    std::optional<CooperativeMatrix> matrix{};
};

struct DeviceInfo {
    enum class Kind : uint8_t { Discrete, Integrated, Software };  ///< In order of preference.
    std::string api;
    std::string name;
    std::string driver;  ///< Changes whenever what it compiles might.
    Kind kind = Kind::Integrated;
    int64_t computeUnits = 1;
    bool prefersImages = false;
    bool compilesSlowly = false;  ///< A program takes some 0.1 s or more, and they may take turns.
    Limits limits;
    bool hasCompiler = true;  ///< If not, it runs only programs that were compiled ahead.
};

/// A buffer, or an image of four floats a texel.
class Memory {
public:
    virtual ~Memory() = default;
};

/// A kernel, compiled for one workgroup size.
class Pipeline {
public:
    virtual ~Pipeline() = default;
};

/// What a kernel calculates on besides `vec4`: nothing, `hvec4`, or cooperative matrices.
enum class Arithmetic : uint8_t { Floats, Halves, Matrices };

/// A kernel in the language that GLSL and OpenCL C share. The API adds its prelude, and declares the bindings as b0,
/// b1, ..., the arguments as the ints a0, a1, ..., and `scratch`, the workgroup's shared array of uvec4.
struct Source {
    struct Binding {
        bool isImage = false;
        bool read = false;
        bool written = false;
    };
    std::vector<Binding> bindings;
    size_t arguments = 0;
    int sharedVectors = 0;  ///< For each invocation.
    Arithmetic arithmetic = Arithmetic::Floats;
    std::string definitions;
    std::string body;
};

struct Launch {
    const Pipeline* pipeline;
    int64_t groups;
    std::vector<const Memory*> bindings;
    std::vector<int32_t> arguments;
    double cycles = 0;  ///< A guess at its time.
    bool waits = true;  ///< If not, it may run beside those since the last one that does.
};

/// Bytes that go to or come from the host. Never empty.
struct Transfer {
    const Memory* memory;
    int64_t offset;
    int64_t bytes;
    int64_t width = 0;  ///< For an image: the texels of its top left corner.
    int64_t height = 0;
    const Memory* peer = nullptr;  ///< A buffer whose start stands in for the host. Its address is not used.
};

struct Recording {
    std::vector<Transfer> uploads;
    std::vector<Launch> launches;
    std::vector<Transfer> downloads;
};

class Commands {
public:
    virtual ~Commands() = default;
    /// Takes a host address for each upload and each download, and returns when all is done.
    virtual void run(std::span<std::byte* const> uploads, std::span<std::byte* const> downloads) = 0;
};

class Device {
public:
    virtual ~Device() = default;

    virtual const DeviceInfo& info() const = 0;

    virtual std::unique_ptr<Memory> createBuffer(int64_t bytes) = 0;
    /// Of Float32 or Float16.
    virtual std::unique_ptr<Memory> createImage(int64_t width, int64_t height, DataType type) = 0;
    /// The device keeps the result, and gives it again for the same arguments.
    virtual const Pipeline& compile(const Source& source, const Workgroup& workgroup) = 0;
    /// Puts in the cache what makes compiling these quick.
    virtual void save(std::span<const Pipeline* const> pipelines) = 0;

    virtual std::unique_ptr<Commands> record(const Recording& recording) = 0;
    /// Runs the launches one by one, and gives the nanoseconds of each by the device's own clock.
    virtual std::vector<double> time(const std::vector<Launch>& launches) = 0;

    void write(const Transfer& to, const void* from) {
        auto* address = static_cast<std::byte*>(const_cast<void*>(from));
        record({.uploads = {to}})->run({&address, 1}, {});
    }
};

/// The device that the user asked for, or the first of the best kind if `index` is negative.
size_t chooseDevice(const std::vector<DeviceInfo>& devices, int index);

}  // namespace minnow::impl::gpu
