#include "backend/gpu/generator.hpp"

#include <algorithm>
#include <bit>

#include "core/base/error.hpp"

namespace minnow::impl::gpu {
namespace {

/// "c0, c1, c2", each with `type` before it.
std::string coordinateList(size_t count, std::string_view type = "") {
    return joined(axesOf(count), ", ", [&](int64_t i) { return formatted("{}c{}", type, i); });
}

/// Whether each access is one whole, aligned vector of the storage.
bool isWholeVectors(const Coordinates& coordinates, const Dim& offset) {
    std::vector<Dim> multiples{offset};
    for (const Layout& coordinate : coordinates) {
        multiples.insert(multiples.end(), coordinate.strides.begin(), coordinate.strides.end());
    }
    if (const Layout& last = coordinates.back(); last.rank() > 0) {
        if (last.strides.back() != 1) return false;
        multiples.back() = last.rank() > 1 ? last.shape.back() : 0;
    }
    return std::ranges::all_of(multiples, [](const Dim& value) { return value.isMultipleOf(kLanes); });
}

/// Splits an offset in vectors into a texel's column and row, if no column can spill over into the next row.
std::optional<std::pair<Coordinates, Coordinates>> splitAt(const Coordinates& coordinates, const Dim& offset,
                                                           const Dim& width) {
    if (!width.isNumber() || !offset.isNumber()) return std::nullopt;
    Coordinates across = coordinates;
    Coordinates down = coordinates;
    Dim reach = offset.number() % width.number();
    for (size_t i = 0; i < coordinates.size(); ++i) {
        for (size_t axis = 0; axis < coordinates[i].rank(); ++axis) {
            const Dim& stride = coordinates[i].strides[axis];
            if (!stride.isNonNegative()) return std::nullopt;
            const bool wholeRows = stride.isMultipleOf(width.number());
            across[i].strides[axis] = wholeRows ? 0 : stride;
            down[i].strides[axis] = wholeRows ? stride / width : 0;
            reach = reach + across[i].strides[axis] * (coordinates[i].shape[axis] - 1);
        }
    }
    if (!reach.isNumber() || reach.number() >= width.number()) return std::nullopt;
    return std::pair(across, down);
}

}  // namespace

Coordinates eachAxis(const Layout& layout) {
    Coordinates coordinates;
    for (const int64_t axis : axesOf(layout.rank())) coordinates.push_back(layout.selected({axis}));
    return coordinates;
}

Coordinates rowsAndColumns(const Layout& layout, int64_t innermost) {
    return {layout.selected(axesOf(layout.rank(), {innermost})),
            innermost < 0 ? Layout{} : layout.selected({innermost})};
}

std::string Generator::text(const Dim& value) {
    if (value.isNumber()) return value.number() < 0 ? formatted("({})", value.number()) : value.text();
    auto found = std::ranges::find(arguments_, value);
    if (found == arguments_.end()) found = arguments_.insert(found, value);
    source_.arguments = arguments_.size();
    return formatted("a{}", found - arguments_.begin());
}

std::string Generator::literal(float value) {
    return formatted("splat(floatFromBits({:#x}u))", std::bit_cast<uint32_t>(value));
}

void Generator::defineText(std::string_view name, std::string_view text) {
    source_.definitions += formatted("#define {} {}\n", name, text);
}

// OpenCL has no global bindings, so a macro of the function's name passes them all along.
void Generator::function(std::string_view result, std::string_view name, size_t coordinates, std::string_view body,
                         bool takesValue) {
    source_.definitions += formatted("{} {}_with(PARAMETERS {}{}) {{\n{}}}\n", result, name,
                                     coordinateList(coordinates, "int "), takesValue ? ", vec4 value" : "", body);
    const std::string list = coordinateList(coordinates) + (takesValue ? ", value" : "");
    defineText(formatted("{}({})", name, list), formatted("{}_with(ARGUMENTS {})", name, list));
}

std::string Generator::scalarFunction(Function function) {
    std::string name = formatted("scalar_{}", infoOf(function).name);
    if (std::ranges::count(functions_, function) == 0) {
        functions_.push_back(function);
        source_.definitions +=
            formatted("vec4 {}(vec4 a, vec4 b, vec4 c) {{ return {}; }}\n", name, infoOf(function).formula);
    }
    return name;
}

std::string Generator::address(const Coordinates& coordinates, const Dim& offset) {
    std::string sum = text(offset);
    for (size_t i = 0; i < coordinates.size(); ++i) {
        const Layout& coordinate = coordinates[i];
        for (size_t axis = 0; axis < coordinate.rank(); ++axis) {
            if (coordinate.strides[axis] == 0) continue;
            // A fixed size of 0 must not reach the compiler as a divisor, though that code never runs.
            const auto divisor = [&](const Dim& size) { return text(size == 0 ? 1 : size); };
            const Dim inner = product(std::span(coordinate.shape).subspan(axis + 1));
            sum += formatted(" + c{}", i);
            if (inner != 1) sum += " / " + divisor(inner);
            if (axis > 0) sum += " % " + divisor(coordinate.shape[axis]);
            if (coordinate.strides[axis] != 1) sum += " * " + text(coordinate.strides[axis]);
        }
    }
    return sum;
}

Generator::Access Generator::bind(const Resource& resource, const Layout& layout, const Mapping& mapping, bool writes) {
    const Home home = resource.constant ? Home{} : homes_[resource.storage];
    auto found = std::ranges::find_if(resources_, [&](const Resource& other) {
        if (resource.constant || other.constant) return resource.constant == other.constant;
        return home.isImage() ? other.storage == resource.storage : homes_[other.storage] == home;
    });
    if (found == resources_.end()) {
        found = resources_.insert(found, resource);
        source_.bindings.push_back({.isImage = home.isImage()});
    }
    const auto index = found - resources_.begin();
    (writes ? source_.bindings[index].written : source_.bindings[index].read) = true;

    const Dim start = resource.constant || home.isImage() ? 0 : Homes::startOf(resource.storage);
    Access access{formatted("b{}", index), home.imageWidth, start + layout.offset, mapping(layout)};
    for (Layout& coordinate : access.coordinates) coordinate = coordinate.merged();
    return access;
}

Generator::Access Generator::bind(const Placed& tensor, const Mapping& mapping, bool writes) {
    const Constant& constant = schedule_.storages[tensor.storage].constant;
    return bind({constant ? &weights_.plain(constant) : nullptr, tensor.storage}, tensor.layout, mapping, writes);
}

/// Statements that set `v` to a vector's index in its buffer, or `x` and `y` to its texel.
std::string Generator::vectorPlace(const Access& access) {
    Coordinates inVectors = access.coordinates;
    for (Layout& coordinate : inVectors) {
        for (Dim& stride : coordinate.strides) stride = stride / kLanes;
    }
    if (Layout& last = inVectors.back(); last.rank() > 0) {
        last.shape.back() = divideUp(last.shape.back(), kLanes);
        last.strides.back() = 1;
    }
    const Dim offset = access.offset / kLanes;
    const Dim& width = access.imageWidth;
    std::string code = formatted("    c{} >>= 2;\n", inVectors.size() - 1);
    if (const auto split = width != 0 ? splitAt(inVectors, offset, width) : std::nullopt) {
        code += formatted("    int x = {};\n", address(split->first, offset - offset / width * width));
        return code + formatted("    int y = {};\n", address(split->second, offset / width));
    }
    code += formatted("    int v = {};\n", address(inVectors, offset));
    return width == 0 ? code : code + formatted("    int x = v % {0};\n    int y = v / {0};\n", text(width));
}

void Generator::defineElementLoad(std::string_view name, const Access& access) {
    std::string body = formatted("    int e = {};\n", address(access.coordinates, access.offset));
    body += access.imageWidth == 0
                ? formatted("    return readFloat({}, e);\n", access.binding)
                : formatted("    return laneOf(readTexel({0}, (e >> 2) % {1}, (e >> 2) / {1}), e & 3);\n",
                            access.binding, text(access.imageWidth));
    function("float", name, access.coordinates.size(), body);
}

void Generator::defineLoad(std::string_view name, const Access& access) {
    const size_t count = access.coordinates.size();
    const Layout& last = access.coordinates.back();
    if (isWholeVectors(access.coordinates, access.offset)) {
        const std::string read = access.imageWidth == 0
                                     ? formatted("    return readVector({}, v);\n", access.binding)
                                     : formatted("    return readTexel({}, x, y);\n", access.binding);
        return function("vec4", name, count, vectorPlace(access) + read);
    }
    const std::string element = formatted("{}_element", name);
    defineElementLoad(element, access);
    const std::string first = formatted("{}({})", element, coordinateList(count));
    if (std::ranges::all_of(last.strides, [](const Dim& stride) { return stride == 0; })) {
        return function("vec4", name, count, formatted("    return splat({});\n", first));
    }
    const std::string lanes = joined(Axes{1, 2, 3}, ", ", [&](int64_t lane) {
        return formatted("{}({}{}min(c{} + {}, {}))", element, coordinateList(count - 1), count > 1 ? ", " : "",
                         count - 1, lane, text(product(last.shape) - 1));
    });
    function("vec4", name, count, formatted("    return vectorOf({}, {});\n", first, lanes));
}

void Generator::load(std::string_view name, const Placed& tensor, const Mapping& mapping) {
    defineLoad(name, bind(tensor, mapping, false));
}

void Generator::loadElement(std::string_view name, const Placed& tensor, const Mapping& mapping) {
    defineElementLoad(name, bind(tensor, mapping, false));
}

void Generator::loadWeights(std::string_view name, const Placed& tensor, const Axes& order, const Mapping& mapping) {
    const Layout from = tensor.layout.selected(order);
    const Constant& constant = schedule_.storages[tensor.storage].constant;
    if (!constant || !from.isStatic()) return load(name, {tensor.storage, from}, mapping);
    const Layout to = Layout::packed(from.shape, axesOf(from.rank()), kLanes);
    defineLoad(name, bind({&weights_.repacked(constant, from)}, to, mapping, false));
}

/// Statements that turn `value` into the epilogue's result.
std::string Generator::epilogue(const Mapping& mapping, size_t coordinates) {
    const Epilogue& epilogue = region_.epilogue;
    std::string code;
    for (size_t i = 0; i < epilogue.operands.size(); ++i) {
        load(formatted("load_operand{}", i), epilogue.operands[i], mapping);
        code += formatted("    vec4 operand{0} = load_operand{0}({1});\n", i, coordinateList(coordinates));
    }
    const auto nameOf = [](const Epilogue::Argument& argument) -> std::string {
        switch (argument.kind) {
            case Epilogue::Argument::Kind::Step: return formatted("step{}", argument.index);
            case Epilogue::Argument::Kind::Operand: return formatted("operand{}", argument.index);
            case Epilogue::Argument::Kind::Literal: return literal(argument.literal);
            default: return "value";
        }
    };
    for (size_t i = 0; i < epilogue.steps.size(); ++i) {
        std::vector<Epilogue::Argument> arguments = epilogue.steps[i].arguments;
        arguments.resize(3);
        code += formatted("    vec4 step{} = {}({});\n", i, scalarFunction(epilogue.steps[i].function),
                          joined(arguments, ", ", nameOf));
    }
    return epilogue.steps.empty() ? code : code + formatted("    value = step{};\n", epilogue.steps.size() - 1);
}

// The schedule pads whatever lives in an image, so only a dense buffer can need its lanes written one by one.
void Generator::store(const Mapping& mapping) {
    const Access access = bind(region_.output, mapping, true);
    const size_t count = access.coordinates.size();
    std::string body = epilogue(mapping, count);
    if (isWholeVectors(access.coordinates, access.offset)) {
        body += vectorPlace(access);
        body += access.imageWidth == 0 ? formatted("    writeVector({}, v, value);\n", access.binding)
                                       : formatted("    writeTexel({}, x, y, value);\n", access.binding);
    } else if (access.imageWidth == 0) {
        const std::string end = text(product(access.coordinates.back().shape));
        body +=
            formatted("    for (int i = 0; i < 4 && c{0} < {1}; ++i, ++c{0}) writeFloat({2}, {3}, laneOf(value, i));\n",
                      count - 1, end, access.binding, address(access.coordinates, access.offset));
    } else {
        fail(Fault::Internal, "a kernel would write part of a texel");
    }
    function("void", "store_y", count, body, true);
}

}  // namespace minnow::impl::gpu
