// Lowers the ops of a static model, in which MNN has reduced all data movement to regions: strided views of a tensor's
// elements in row-major order. A Raster copies regions. A While with commands computes on them, and shifts them in each
// iteration.

#include "converter/mnn/fields.hpp"
#include "converter/mnn/scope.hpp"

namespace minnow::impl::mnn {
namespace {

/// A Region is a strided view of a flattened tensor.
struct Region {
    int64_t offset;
    Sizes sizes;
    Sizes strides;
    /// This is a further offset that is known only at run time: one number, or one for each position along the first
    /// axis.
    std::optional<Var> shift{};

    /// If the region is contiguous, returns its axes from the outermost to the innermost. Broadcast axes are allowed.
    std::optional<Axes> denseOrder() const {
        Axes order = axesOf(std::ssize(sizes));
        std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return strides[axis]; });
        Dim span = 1;
        for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
            if (sizes[*axis] == 1 || strides[*axis] == 0) continue;
            if (span != strides[*axis]) return std::nullopt;
            span = span * sizes[*axis];
        }
        return shift ? std::nullopt : std::optional(order);
    }

    /// Returns the sizes, with 1 for each broadcast axis.
    Sizes distinctSizes() const {
        Sizes distinct = sizes;
        for (size_t axis = 0; axis < sizes.size(); ++axis) distinct[axis] = strides[axis] == 0 ? 1 : sizes[axis];
        return distinct;
    }

    Var places(Var list) const {
        Var all = list.integer(offset);
        const int64_t rank = std::ssize(sizes);
        if (shift) all = all + alongAxis(*shift, 0, rank);
        for (const int64_t axis : axesOf(rank))
            all = all + alongAxis(iota(list.integer(sizes[axis])) * list.integer(strides[axis]), axis, rank);
        return all;
    }

    Var read(Var list) const {
        const std::optional<Axes> order = denseOrder();
        if (!order) return gather(list, 0, {places(list)});
        const Sizes distinct = distinctSizes();
        Sizes stored;
        Axes back(sizes.size());
        for (const int64_t axis : *order) {
            back[axis] = std::ssize(stored);
            stored.push_back(distinct[axis]);
        }
        const Var part = reshape(slice(list, 0, offset, offset + countOf(distinct)), {list.integers(stored)});
        return expand(transpose(part, back), {list.integers(sizes)});
    }

    /// Returns the list with `values` in the region, or added to what is there.
    Var write(Var list, Var values, bool adds = false) const {
        values = cast(values, list.type());
        const std::optional<Axes> order = denseOrder();
        if (!order || adds || distinctSizes() != sizes)
            return scatter(list, 0, {places(list)}, values, adds ? Function::Add : Function::Identity);
        Vars parts{slice(list, 0, 0, offset), toList(transpose(expand(values, {list.integers(sizes)}), *order)),
                   slice(list, 0, offset + countOf(sizes), kEnd)};
        std::erase_if(parts, [](Var part) { return part.shape()[0] == 0; });
        return parts.empty() ? list : reshape(concat(parts), {list.sizes()});
    }
};

Region regionOf(const wire::View* view, const Sizes& sizes) {
    Region region{orEmpty(view).offset(), sizes, numbersOf(orEmpty(view).strides())};
    if (region.offset < 0 || sizes.size() != 3 || region.strides.size() != 3 || std::ranges::min(sizes) < 0)
        invalid("a region has the offset {}, the sizes {} and the strides {}", region.offset, toText(sizes),
                toText(region.strides));
    return region;
}

/// Each input fills one region of the output, whose description lists the regions. The rest of the output is zero.
Results raster(Operator& n) {
    if (n.outputCount() != 1) invalid("it must have one output");
    const int64_t output = n.table().outputs()->Get(0);
    const Vars inputs = n.inputs();
    const std::vector<const wire::Region*> regions = entriesOf(n.scope().descriptionOf(output).regions());
    if (regions.size() != inputs.size()) invalid("it has {} inputs for {} regions", inputs.size(), regions.size());
    const Var zeros = n.scope().zerosFor(output).var;
    Var y = toList(zeros);
    for (size_t i = 0; i < regions.size(); ++i) {
        const Sizes sizes = numbersOf(regions[i]->sizes());
        y = regionOf(regions[i]->target(), sizes)
                .write(y, regionOf(regions[i]->source(), sizes).read(toList(inputs[i])));
    }
    return reshape(y, {zeros.sizes()});
}

/// This maps the tensor numbers in a loop's commands to the flattened tensors.
using Lists = std::map<int64_t, Var>;

Var listAt(const Lists& lists, int64_t index) {
    const auto found = lists.find(index);
    if (found == lists.end()) invalid("a command names the tensor {}, which the loop lacks", index);
    return found->second;
}

/// A Step is a command with the numbers of its tensors. An input that is also an output has the output's number.
struct Step {
    const wire::Command& table;
    Sizes tensors;
};

/// A command computes its first tensor from the others. In iteration i, each tensor's region is shifted by its step
/// times i, or by its step times element i of an index table.
class Command {
public:
    /// The command runs for the iteration `index`, or without an index for all `count` iterations at once.
    Command(const Step& step, Lists& lists, int64_t count, const std::optional<Var>& index = {})
        : table_(step.table), tensors_(step.tensors), lists_(lists), count_(count), index_(index) {}

    void run() {
        const Var target = listAt(lists_, tensors_[0]);
        if (!table_.op()) {
            lists_.at(tensors_[0]) = expand(target.scalar(0), {target.sizes()});
            return;
        }
        const wire::Op& op = *table_.op();
        Region region = regionAt(0);
        Var y = op.kind() == Kind::MatMul ? multiply(op, region) : pointwise(op);
        const wire::Binary fuse = table_.fuse();
        if (fuse > wire::Binary::Add) y = binary(fuse, region.read(target), y);
        lists_.at(tensors_[0]) = region.write(target, y, fuse == wire::Binary::Add);
    }

private:
    /// Returns an operand's region, with a leading axis for the iterations.
    Region regionAt(size_t operand) const {
        Region region =
            regionOf(&entryOf(table_.views(), static_cast<int64_t>(operand), "view"), numbersOf(table_.sizes()));
        const int64_t step = operand < steps_.size() ? steps_[operand] : 0;
        region.sizes.insert(region.sizes.begin(), count_);
        region.strides.insert(region.strides.begin(), step);
        if (operand < tables_.size() && tables_[operand] >= 0) {
            const Var table = toInteger(listAt(lists_, tables_[operand]));
            region.shift = (index_ ? gather(table, 0, {*index_}) : slice(table, 0, 0, count_)) * table.integer(step);
            region.strides[0] = 0;
        } else if (index_ && step != 0) {
            region.shift = *index_ * index_->integer(step);
        }
        return region;
    }

    Var read(size_t operand, const Region& region) const {
        if (operand >= tensors_.size()) invalid("a command lacks its operand {}", operand);
        return region.read(listAt(lists_, tensors_[operand]));
    }

    Var pointwise(const wire::Op& op) const {
        const Var x = read(1, regionAt(1));
        if (op.kind() == Kind::UnaryOp)
            return op.parameter_as_UnaryOp() ? unary(op.parameter_as_UnaryOp()->function(), x) : x;
        if (op.kind() != Kind::BinaryOp)
            unsupported("a command of the kind {} is not supported", EnumNameKind(op.kind()));
        const auto& p = orEmpty(op.parameter_as_BinaryOp());
        const Var y = binary(p.function(), x, read(2, regionAt(2)));
        return p.activation() == wire::Activation::Relu ? relu(y) : y;
    }

    /// Runs a MatMul command, whose sizes are M, K and N. Both operands are dense, whatever their views' strides say.
    Var multiply(const wire::Op& op, Region& result) const {
        const auto& p = orEmpty(op.parameter_as_MatMul());
        const auto matrix = [&](size_t operand, int64_t rows, int64_t columns, bool isTransposed) {
            Region region = regionAt(operand);
            region.sizes = {count_, rows, columns};
            region.strides = {region.strides[0], isTransposed ? 1 : columns, isTransposed ? rows : 1};
            return read(operand, region);
        };
        const Sizes sizes = numbersOf(table_.sizes());
        result.sizes.erase(result.sizes.begin() + 2);
        result.strides.erase(result.strides.begin() + 2);
        const Var y =
            matmul(matrix(1, sizes[0], sizes[1], p.transposes_a()), matrix(2, sizes[1], sizes[2], p.transposes_b()));
        return tensors_.size() > 3 ? y + matrix(3, 1, sizes[2], false) : y;
    }

    const wire::Command& table_;
    const Sizes& tensors_;
    Lists& lists_;
    int64_t count_;
    std::optional<Var> index_;
    Sizes steps_ = numbersOf(table_.steps());
    Sizes tables_ = numbersOf(table_.tables());
};

std::vector<Step> stepsOf(Operator& n, const flatbuffers::Vector<flatbuffers::Offset<wire::Command>>* commands) {
    const auto& p = n.parameter<wire::RegionLoop>();
    std::map<int64_t, int64_t> outputOfTensor;
    for (int64_t i = 0; i < lengthOf(p.outputs()); ++i)
        outputOfTensor[n.table().outputs()->Get(i)] = p.outputs()->Get(i);
    std::map<int64_t, int64_t> aliases;
    for (int64_t i = 0; i < lengthOf(p.inputs()); ++i) {
        const auto output = outputOfTensor.find(n.table().inputs()->Get(i));
        if (output != outputOfTensor.end()) aliases[p.inputs()->Get(i)] = output->second;
    }
    std::vector<Step> steps;
    for (const wire::Command* command : entriesOf(commands)) {
        expectKnownParameter(orEmpty(command->op()), n.scope().file());
        Sizes tensors = numbersOf(command->tensors());
        if (tensors.empty()) invalid("a command has no tensor");
        for (int64_t& tensor : tensors) tensor = aliases.contains(tensor) ? aliases[tensor] : tensor;
        steps.push_back({*command, tensors});
    }
    return steps;
}

/// Returns whether no iteration reads what another has written, so that all can run at once.
bool runsAtOnce(const std::vector<Step>& steps) {
    return steps.size() == 1 && steps[0].table.fuse() <= wire::Binary::Add &&
           std::ranges::count(steps[0].tensors, steps[0].tensors[0]) == 1;
}

/// Runs the commands in a Loop that carries each tensor that they write.
void runInTurn(const std::vector<Step>& steps, Lists& lists, Var iterations) {
    Lists written;
    for (const Step& step : steps) written.try_emplace(step.tensors[0], listAt(lists, step.tensors[0]));
    Vars carried;
    for (const auto& [index, list] : written) carried.push_back(list);
    const Vars results = repeat(iterations, carried, {}, [&](Subgraph& graph) {
        Lists own;
        size_t next = 1;
        for (const auto& [index, list] : lists)
            own.emplace(index, written.contains(index) ? graph.input(next++) : graph(list));
        for (const Step& step : steps) Command(step, own, 1, graph.input(0)).run();
        Vars outputs;
        for (const auto& [index, list] : written) outputs.push_back(own.at(index));
        return outputs;
    });
    size_t next = 0;
    for (const auto& [index, list] : written) lists.at(index) = results.at(next++);
}

}  // namespace

const Lowerings kRegionOps = {{Kind::Raster, raster}};

Results regionLoop(Operator& n) {
    const auto& p = n.parameter<wire::RegionLoop>();
    const Sizes inputs = numbersOf(p.inputs());
    const Sizes outputs = numbersOf(p.outputs());
    if (outputs.empty() || std::ssize(outputs) != n.outputCount() || p.iterations() < 0)
        invalid("its parameter does not fit it");
    Lists lists;
    for (size_t i = 0; i < inputs.size(); ++i) lists.insert_or_assign(inputs[i], toList(n[i]));
    // An output starts with the contents that an earlier op has left in it, or else with zeros.
    Vars results;
    for (size_t i = 0; i < outputs.size(); ++i) {
        const int64_t index = n.table().outputs()->Get(i);
        results.push_back((n.scope().has(index) ? n.scope().find(index) : n.scope().zerosFor(index)).var);
        lists.insert_or_assign(outputs[i], toList(results[i]));
    }
    const std::vector<Step> steps = stepsOf(n, p.commands());
    for (const Step& step : stepsOf(n, p.first_commands())) Command(step, lists, 1).run();
    if (runsAtOnce(steps)) {
        Command(steps[0], lists, p.iterations()).run();
    } else {
        runInTurn(steps, lists, results[0].integer(p.iterations()));
    }
    for (size_t i = 0; i < outputs.size(); ++i) results[i] = reshape(lists.at(outputs[i]), {results[i].sizes()});
    return results;
}

}  // namespace minnow::impl::mnn
