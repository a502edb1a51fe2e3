#pragma once

#include "backend/gpu/codegen/generator.hpp"
#include "core/schedule/creator.hpp"

namespace minnow::impl::gpu {

/// The most iterations that all the loops of one invocation may make. lavapipe silently ends them at 65,535, and a
/// phone resets a GPU that stays in one workgroup for long.
constexpr int64_t kMostIterations = 1 << 15;

/// One way to launch a kernel. Each is right at any size at which its loops are short enough; they differ only in
/// speed.
struct Variant {
    std::string definitions;  ///< Its tile, as macros.
    Workgroup workgroup;
    Dim groups;
    int sharedVectors = 0;  ///< For each invocation.
    double cost = 0;        ///< A guess at its time, by which the tuner picks those worth timing.
    Arithmetic arithmetic = Arithmetic::Floats;
    /// Where a family has several algorithms: this one's name, and the text that follows the family's.
    std::string_view algorithm{};
    std::string_view body{};
    /// Of one invocation's loops that are not unrolled, at most.
    Dim iterations = 0;
};

struct KernelSpec {
    std::string family;  ///< For the kernel's name.
    std::string_view body;
    /// The first is the plain one, which any device can run, and which the others must agree with.
    std::vector<Variant> variants;
};

/// What a guess at a cost goes by.
struct Hints {
    const Bindings& sizes;
    int64_t computeUnits;
    const Limits& limits;
    bool isSoftware;  ///< Such a driver takes far longer to compile a large kernel than to run it.
};

/// Defines what a kernel's text needs, and lists its variants.
using Specifier = std::function<KernelSpec(Generator& generator, const Hints& hints)>;

/// A segment as the device runs it: one region for each launch.
struct Stages {
    /// With the segment's storages, and no stage yet.
    Stages(const Schedule& segment, const Hints& given) : schedule{segment.storages, {}}, hints(given) {
        for (Storage& storage : schedule.storages) storage.firstRegion = storage.lastRegion = -1;
    }

    void add(Region region, Specifier specifier) {
        const Dim own = region.flops();
        add(std::move(region), std::move(specifier), own);
    }
    /// For a stage that does more or less than its op. Its inputs need only list what it reads.
    void add(Region region, Specifier specifier, const Dim& done) {
        schedule.append(std::move(region));
        specifiers.push_back(std::move(specifier));
        flops.push_back(done);
    }
    /// Memory for one stage to hand to the next.
    TensorView temporary(const TensorType& tensor, int64_t innermost, int64_t lanes = kLanes) {
        return schedule.add(Storage::Kind::Scratch, tensor, -1, innermost, lanes);
    }
    /// Adds a stage that computes the region's op into `y`, and one that takes it from there through the epilogue.
    void addThrough(const TensorView& y, const Region& region, Specifier specifier);
    /// Adds the stages that the region's creator gives it.
    void addPlain(const Region& region);

    Schedule schedule;
    std::vector<Specifier> specifiers;
    std::vector<Dim> flops;
    Hints hints;
};

/// Adds the region's stages.
using Create = void(Stages& stages, const Region& region);

template <KernelSpec (*Make)(Generator&, const Hints&)>
void oneStage(Stages& stages, const Region& region) {
    stages.add(region, Make);
}

}  // namespace minnow::impl::gpu
