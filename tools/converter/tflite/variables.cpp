#include "converter/tflite/variables.hpp"

#include <utility>

#include "converter/inputs.hpp"
#include "converter/lowering/algebra.hpp"
#include "converter/tflite/operators.hpp"
#include "converter/tflite/tensors.hpp"

namespace minnow::impl::tflite {

Variables::Variables(const wire::Model& root, int64_t subgraph, GraphBuilder& builder, bool areExposed)
    : root_(root), builder_(builder), areExposed_(areExposed), frames_{{nullptr, {}}} {
    scan(entryOf(root.subgraphs(), subgraph, "subgraph"), {}, frames_[0].writable);
}

void Variables::addInput(const std::string& name, Var input) {
    inputNames_.insert(name);
    if (!isStatic(input.shape())) dynamicInputs_.push_back(input);
}

int64_t Variables::intern(const std::string& key, Variable variable) {
    const auto [entry, isNew] = ids_.try_emplace(key, std::ssize(variables_));
    if (isNew) variables_.push_back(std::move(variable));
    return entry->second;
}

int64_t Variables::idOf(const wire::VarHandle& handle) {
    const std::string name = textOf(handle.container()) + textOf(handle.name());
    return intern(formatted("resource {} {}", textOf(handle.container()).size(), name),
                  {name.empty() ? "variable" : name});
}

std::optional<int64_t> Variables::idOf(const wire::Subgraph& graph, int64_t index) {
    if (index < 0 || index >= lengthOf(graph.tensors())) return std::nullopt;
    const wire::Tensor& tensor = *graph.tensors()->Get(index);
    if (!tensor.is_variable() || std::ranges::count(numbersOf(graph.inputs()), index) > 0) return std::nullopt;
    const std::string name = textOf(tensor.name());
    return intern(formatted("tensor {} {}", static_cast<const void*>(&graph), index),
                  {name.empty() ? formatted("tensor{}", index) : name, true, &tensor});
}

// Follows each handle from its VAR_HANDLE through the calls, to where it is read and written.
void Variables::scan(const wire::Subgraph& graph, const Sizes& handles, Ids& written) {
    std::map<int64_t, int64_t> known;
    // The lists are matched from their ends, since a branch takes all of its op's inputs but the first.
    const auto bind = [&](const Sizes& tensors, const Sizes& ids) {
        for (int64_t i = 1; i <= std::min(std::ssize(tensors), std::ssize(ids)); ++i) {
            if (ids.end()[-i] >= 0) known[tensors.end()[-i]] = ids.end()[-i];
        }
    };
    const auto declare = [&](int64_t id, int64_t index, bool isRead) {
        const wire::Tensor& tensor = entryOf(graph.tensors(), index, "tensor");
        if (isRead || !variables_[id].declared) variables_[id].declared = &tensor;
        variables_[id].signatures.insert(signatureOf(tensor));
    };
    bind(numbersOf(graph.inputs()), handles);
    for (const wire::Operator* op : entriesOf(graph.operators())) {
        const Sizes inputs = numbersOf(op->inputs());
        const Sizes outputs = numbersOf(op->outputs());
        Sizes ids;
        for (const int64_t input : inputs) ids.push_back(known.contains(input) ? known[input] : -1);
        for (const Sizes* tensors : {&inputs, &outputs}) {
            for (const int64_t tensor : *tensors) {
                if (const auto id = idOf(graph, tensor)) written.insert(*id);
            }
        }
        const wire::Builtin builtin = builtinOf(root_, *op);
        const bool hasHandle = !ids.empty() && ids[0] >= 0;
        if (builtin == wire::Builtin::VAR_HANDLE) {
            bind(outputs, {idOf(orEmpty(op->options_as_VarHandle()))});
        } else if (builtin == wire::Builtin::READ_VARIABLE && hasHandle && !outputs.empty()) {
            declare(ids[0], outputs[0], true);
        } else if (builtin == wire::Builtin::ASSIGN_VARIABLE && hasHandle && inputs.size() > 1) {
            declare(ids[0], inputs[1], false);
            written.insert(ids[0]);
        } else if (builtin != wire::Builtin::CALL_ONCE) {
            written.merge(writtenBy(*op, ids));
            if (builtin == wire::Builtin::WHILE) bind(outputs, ids);
        }
    }
}

Variables::Ids Variables::writtenBy(const wire::Operator& op, const Sizes& handles) {
    Sizes ids = handles;
    std::ranges::replace_if(ids, [&](int64_t id) { return id >= std::ssize(variables_); }, -1);
    Ids written;
    for (const int64_t subgraph : subgraphsOf(op)) scan(entryOf(root_.subgraphs(), subgraph, "subgraph"), ids, written);
    return written;
}

Var Variables::read(int64_t id, size_t depth) {
    if (id < 0 || id >= std::ssize(variables_)) invalid("there is no variable {}", id);
    if (const auto found = frames_[depth].values.find(id); found != frames_[depth].values.end()) return found->second;
    const Var value = depth == 0 ? valueAtStart(id) : (*frames_[depth].graph)(read(id, depth - 1));
    return frames_[depth].values.emplace(id, value).first->second;
}

Vars Variables::read(const Ids& ids) {
    Vars values;
    for (const int64_t id : ids) values.push_back(read(id));
    return values;
}

void Variables::write(int64_t id, Var value) {
    if (id < 0 || id >= std::ssize(variables_)) invalid("there is no variable {}", id);
    const bool isFirst = isInitializing_ && frames_.size() == 1;
    if (!isFirst && !frames_.back().writable.contains(id))
        unsupported("the handle of \"{}\" must come straight from its VAR_HANDLE", variables_[id].name);
    frames_.back().values.insert_or_assign(id, value);
}

Vars Variables::write(const Ids& ids, Vars values) {
    if (values.size() < ids.size()) invalid("its subgraphs give too few values");
    const auto first = values.end() - std::ssize(ids);
    for (auto value = first; const int64_t id : ids) write(id, *value++);
    return {values.begin(), first};
}

void Variables::resize(int64_t id, const Sizes& sizes) {
    Variable& variable = variables_[id];
    if (areExposed_ || frames_[0].values.contains(id)) return;
    Sizes first = sizes;
    std::ranges::replace(first, -1, 1);
    builder_.expectRoom(DataType::Float32, first);
    variable.first = Var(builder_, builder_.constant(Tensor(DataType::Float32, first)));
    variable.signatures = {sizes};
}

void Variables::initialize(const std::function<void()>& lower) {
    if (frames_.size() > 1 || isInitializing_) unsupported("it must be in the outermost subgraph");
    std::vector<Frame> outer = std::exchange(frames_, {{nullptr, {}}});
    isInitializing_ = true;
    const std::shared_ptr<void> restoring(nullptr, [&](void*) {
        frames_ = std::move(outer);
        isInitializing_ = false;
    });
    lower();
    for (const auto& [id, value] : frames_[0].values) variables_[id].first = value;
}

Vars Variables::inside(Subgraph& graph, const Ids& written, const std::function<Vars()>& lower) {
    frames_.push_back({&graph, written});
    const std::shared_ptr<void> leaving(nullptr, [&](void*) { frames_.pop_back(); });
    Vars results = lower();
    std::ranges::copy(read(written), std::back_inserter(results));
    return results;
}

/// Returns the initial value that CALL_ONCE gave the variable, or else zeros.
Var Variables::firstValue(const Variable& variable) {
    if (variable.first) return *variable.first;
    if (!variable.declared) invalid("the variable \"{}\" has no value", variable.name);
    const wire::Tensor& declared = *variable.declared;
    const DataType type = variable.isTensor && isQuantized(declared) ? DataType::Float32 : computedType(declared);
    builder_.expectRoom(type, sizesOf(declared));
    return {builder_, builder_.constant(Tensor(type, sizesOf(declared)))};
}

Var Variables::valueAtStart(int64_t id) {
    const Variable& variable = variables_[id];
    const Var first = firstValue(variable);
    if (isInitializing_ || !(areExposed_ || frames_[0].writable.contains(id))) return first;
    if (!isStatic(first.shape())) unsupported("the first value of \"{}\" needs a fixed shape", variable.name);

    std::string name = variable.name;
    while (!inputNames_.insert(name).second) name += formatted("_{}", id);
    TensorType type{first.type(), first.shape()};
    for (const Sizes& signature : variable.signatures) {
        if (signature.size() != type.shape.size()) continue;
        for (size_t axis = 0; axis < signature.size(); ++axis) {
            if (type.shape[axis] != signature[axis]) type.shape[axis] = unnamedSize(name, axis);
        }
    }
    Constant start = first.constant();
    if (!start) {
        builder_.expectRoom(type.type, evaluate(first.shape()));
        start = std::make_shared<const Tensor>(type.type, evaluate(first.shape()));
    }
    const Var last = addState(name, type, start, [this, id] { return frames_[0].values.at(id); });
    if (areExposed_) return last;
    if (!first.constant()) return select(isAsInLastRun("has run", first.integers({1})), last, first);
    if (!variable.isTensor || dynamicInputs_.empty()) return last;
    // LiteRT clears the variable tensors when an input changes its shape.
    Vars sizes;
    for (const Var& input : dynamicInputs_) sizes.push_back(input.sizes());
    return select(isAsInLastRun("input sizes", concat(sizes)), last, 0);
}

Var Variables::addState(std::string name, const TensorType& type, Constant first, std::function<Var()> next) {
    const Var input(builder_, builder_.input(name, type));
    states_.push_back({std::move(name), std::move(first), std::move(next)});
    return input;
}

/// Returns whether the previous run had the same `list`, which must not contain -1. The result is false in the first
/// run.
Var Variables::isAsInLastRun(const std::string& name, Var list) {
    if (const auto found = comparisons_.find(name); found != comparisons_.end()) return found->second;
    const Sizes sizes = evaluate(list.shape());
    const Constant never = std::make_shared<const Tensor>(Tensor::ofIntegers(list.type(), sizes, Sizes(sizes[0], -1)));
    const Var last = addState("state: " + name, {list.type(), list.shape()}, never, [list] { return list; });
    return comparisons_.emplace(name, least(equal(last, list), {0}, false)).first->second;
}

void Variables::finish() {
    for (const auto& [name, first, next] : states_) {
        builder_.output(name + ".next", next().id());
        if (!areExposed_) builder_.keepAsState(name, name + ".next", first);
    }
}

}  // namespace minnow::impl::tflite
