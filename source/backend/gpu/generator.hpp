#pragma once

#include <functional>

#include "backend/gpu/homes.hpp"
#include "backend/gpu/weights.hpp"

namespace minnow::impl::gpu {

/// How a kernel names the elements of a tensor: one integer for each entry, which counts in row-major order through
/// that layout's axes. The last coordinate is a multiple of 4, and an access covers it and the next three.
using Coordinates = std::vector<Layout>;

/// Gives a tensor's coordinates from its layout. The layout's offset is added for it.
using Mapping = std::function<Coordinates(const Layout&)>;

/// Each axis is a coordinate.
Coordinates eachAxis(const Layout& layout);

/// (row, column): `column` is the axis `innermost`, and `row` runs over the others.
Coordinates rowsAndColumns(const Layout& layout, int64_t innermost);

/// Writes the part of one region's kernel that is not in its file: its sizes, and the accessors through which alone
/// it reaches tensors. They hold the storage, the view, the broadcast and the epilogue.
class Generator {
public:
    /// What a binding is: a constant's buffer, or else wherever a storage lives at the time.
    struct Resource {
        const Memory* constant = nullptr;
        StorageId storage = -1;
    };

    Generator(const Region& region, const Schedule& schedule, const Homes& homes, Weights& weights)
        : region_(region), schedule_(schedule), homes_(homes), weights_(weights) {}

    const Region& region() const { return region_; }

    /// A fixed size is compiled in, and any other becomes an argument.
    std::string text(const Dim& value);
    /// A vec4 of exactly this value.
    static std::string literal(float value);
    void define(std::string_view name, const Dim& value) { defineText(name, text(value)); }
    void defineText(std::string_view name, std::string_view text);
    /// `result name(int c0, int c1, ...) { body }`, which may use the accessors before it.
    void function(std::string_view result, std::string_view name, size_t coordinates, std::string_view body,
                  bool takesValue = false);
    /// The name of a function of three vec4, which it defines on first use.
    std::string scalarFunction(Function function);

    /// `vec4 name(coordinates...)`. Lanes past the end of the last coordinate hold anything.
    void load(std::string_view name, const Placed& tensor, const Mapping& mapping);
    /// The same for weights, whose axes are taken in `order`. A constant is repacked so, to be read in whole vectors.
    void loadWeights(std::string_view name, const Placed& tensor, const Axes& order, const Mapping& mapping);
    /// `float name(coordinates...)`, where the last coordinate may be any.
    void loadElement(std::string_view name, const Placed& tensor, const Mapping& mapping);
    /// `void store_y(coordinates..., vec4 value)`, which writes the epilogue of the value.
    void store(const Mapping& mapping);

    /// The offset of (c0, c1, ...), as an expression.
    std::string address(const Coordinates& coordinates, const Dim& offset);

    const Source& source() const { return source_; }
    const std::vector<Resource>& resources() const { return resources_; }
    const std::vector<Dim>& arguments() const { return arguments_; }

private:
    /// A tensor as an accessor sees it.
    struct Access {
        std::string binding;
        Dim imageWidth;
        Dim offset;
        Coordinates coordinates;
    };

    Access bind(const Resource& resource, const Layout& layout, const Mapping& mapping, bool writes);
    Access bind(const Placed& tensor, const Mapping& mapping, bool writes);
    std::string vectorPlace(const Access& access);
    void defineElementLoad(std::string_view name, const Access& access);
    void defineLoad(std::string_view name, const Access& access);
    std::string epilogue(const Mapping& mapping, size_t coordinates);

    const Region& region_;
    const Schedule& schedule_;
    const Homes& homes_;
    Weights& weights_;
    Source source_;
    std::vector<Resource> resources_;
    std::vector<Dim> arguments_;
    std::vector<Function> functions_;
};

}  // namespace minnow::impl::gpu
