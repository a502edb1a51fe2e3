// The route that fuses up to four reductions along the innermost axis with the pointwise work before, between and after
// them, in one launch of passes.kernel. It serves what is not a Norm or a Softmax, such as an L2 normalization.

#include "backend/gpu/ops/passes.hpp"
#include "backend/gpu/routes/routes.hpp"
#include "core/ops/reduction.hpp"

namespace minnow::impl::gpu {
namespace {

/// The limit on the steps of an inlined expression. It bounds the kernel's source, in which a value that is used twice
/// is computed twice.
constexpr size_t kMaxSteps = 128;

/// Returns whether `read`, in a region over `shape`, sees at each position what `writer` computed for that same
/// position or, if `writer` is a reduction, for its row.
bool isAligned(const Layout& read, const Region& writer, const Shape& shape, int64_t axis) {
    if (isA<Elementwise>(writer.op)) return read.shape == shape && isSameView(read, writer.output.layout);
    const bool isSpread = read.shape == shape && read.strides[axis] == 0;
    return isSameView((isSpread ? read.selected(axesOf(read.rank(), {axis})) : read).merged(),
                      writer.output.layout.merged());
}

/// Returns whether `writer` can be fused into the kernel that computes `members`.
bool canJoin(const Dataflow& flow, const Region& writer, const Members& members) {
    const Region& last = **members.rbegin();
    const Shape& shape = last.output.layout.shape;
    if (const auto* reduce = std::get_if<Reduce>(&writer.op)) {
        const Layout& x = writer.inputs[0].layout;
        const auto passes =
            std::ranges::count_if(members, [](const Region* member) { return isA<Reduce>(member->op); });
        if (reduce->axes != Axes{last.innermost} || x.shape != shape || !x.isContiguousAlong(last.innermost) ||
            passes == kLanes || writer.type != DataType::Float32 ||
            flow.schedule().typeOf(writer.output) != DataType::Float32)
            return false;
    } else if (!isA<Elementwise>(writer.op)) {
        return false;
    }
    return std::ranges::all_of(members, [&](const Region* member) {
        return std::ranges::all_of(member->reads(), [&](const TensorView* read) {
            return read->storage != writer.output.storage || isAligned(read->layout, writer, shape, last.innermost);
        });
    });
}

/// The fused regions, as expressions of the tensors that they read from outside and of the reductions' results.
struct Passes {
    /// One reduction. `take` computes the elements that it reduces, and `finish` is its epilogue.
    struct Pass {
        Reduce::Kind kind;
        Expression take;
        Expression finish;
    };
    std::vector<Pass> passes;
    std::vector<StorageId> held;  ///< The output storage of each pass, whose value the kernel holds in a register.
    Expression result;
};

std::optional<Passes> passesOf(const Schedule& schedule, const Members& members) {
    Passes all;
    std::map<StorageId, Expression> computed;
    for (const Region* member : members) {
        const Input& x = member->inputs[0];
        const auto* reduce = std::get_if<Reduce>(&member->op);
        Expression value =
            Expression::reading(x, schedule.storages[x.storage].type).then(reduce ? x.prologue : member->epilogue);
        for (auto i = std::ssize(value.operands); i-- > 0;) {
            const auto found = computed.find(value.operands[i].storage);
            if (found == computed.end()) continue;
            value = value.withOperand(static_cast<int>(i), found->second);
            i += std::ssize(found->second.operands);
            if (value.steps.size() > kMaxSteps) return std::nullopt;
        }
        if (reduce) {
            all.passes.push_back(
                {reduce->kind, value, Expression::reading(member->output, member->type).then(member->epilogue)});
            all.held.push_back(member->output.storage);
        } else {
            all.result = computed[member->output.storage] = value;
        }
    }
    return all;
}

KernelSpec specifyRows(Generator& generator, const Hints& hints, const Passes& all) {
    const Region& region = generator.region();
    const Mapping mapping = [&](const Layout& layout) {
        const Coordinates all = rowsAndColumns(layout, region.innermost);
        return Coordinates{all[0], {}, all[1]};
    };
    std::string family = "rows";
    for (size_t i = 0; i < all.passes.size(); ++i) {
        generator.compute(formatted("take{}", i), 3, all.passes[i].take, mapping, all.held);
        generator.compute(formatted("finish{}", i), 2, all.passes[i].finish, asElements, all.held);
        family += formatted("_{}", reductionOf(all.passes[i].kind).name);
    }
    const auto defineByPass = [&](std::string_view name, const auto& textOf) {
        std::string text;
        for (size_t i = 0; i < all.passes.size(); ++i) {
            text += i + 1 < all.passes.size() ? formatted("pass == {} ? {} : ", i, textOf(i, all.passes[i].kind))
                                              : textOf(i, all.passes[i].kind);
        }
        generator.defineText(name, formatted("({})", text));
    };
    using Kind = Reduce::Kind;
    defineByPass("START(pass)", [](size_t, Kind kind) { return literal(reductionOf(kind).start).text; });
    defineByPass("TAKE(pass, x)", [](size_t i, Kind) { return formatted("take{}(row, 0, c, HELD)", i); });
    defineByPass("FINISH(pass)", [](size_t i, Kind) { return formatted("finish{}(row, 0, HELD)", i); });
    defineByPass("IS_MEAN(pass)", [](size_t, Kind kind) { return formatted("{}", kind == Kind::Mean); });
    defineByPass("COMBINE(pass, a, b)", [&](size_t, Kind kind) {
        return generator.binary(reductionOf(kind).combine, DataType::Float32, DataType::Float32);
    });
    generator.defineText("HELD", "vec4_lanes(held[0], held[1], held[2], held[3], 0)");
    generator.defineText("LOAD", "splat(0.0f)");
    generator.defineText("MAP(x)", "compute(row, 0, c, HELD)");
    generator.compute("compute", 3, all.result, mapping, all.held);
    generator.store(mapping);
    const Coordinates y = mapping(region.output.layout);
    return finishPasses(generator, family, "", std::ssize(all.passes), {product(y[0].shape), 1, product(y[2].shape)},
                        hints);
}

}  // namespace

RouteChoice matchRowReductions(const Dataflow& flow, const Region& last, const Hints& /*hints*/) {
    constexpr size_t kMaxMembers = 12;
    if (!isA<Elementwise>(last.op) || last.innermost < 0) return {};
    // Elements under 32 bits could put two rows in one word, which separate invocations cannot write.
    const Layout& y = last.output.layout;
    if (bitsOf(flow.schedule().typeOf(last.output)) < 32 &&
        !isWholeVectors(rowsAndColumns(y, last.innermost), y.offset))
        return {};
    RouteChoice choice{{&last}, {}};
    for (size_t before = 0; before < choice.members.size() && choice.members.size() < kMaxMembers;) {
        before = choice.members.size();
        for (const TensorView* read : choice.inputs()) {
            const Region* writer = flow.writerFor(read->storage, choice.members);
            if (writer && canJoin(flow, *writer, choice.members)) choice.members.insert(writer);
        }
    }
    const std::optional<Passes> all = passesOf(flow.schedule(), choice.members);
    if (!all || all->passes.empty()) return {};
    Region stage = choice.asOneStage();
    stage.type = flow.schedule().typeOf(last.output);
    stage.epilogue = {};
    const Specifier specifier = specifierOf(specifyRows, *all);
    choice.routes.push_back({"fused", [=](Stages& stages) { stages.add(stage, specifier); }});
    return choice;
}

}  // namespace minnow::impl::gpu
