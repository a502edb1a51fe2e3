#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/scope.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl::onnx {
namespace {

/// A graph whose inputs are the outer values with these names.
std::shared_ptr<const Graph> lowerBranch(SourceNode& n, const GraphProto& proto,
                                         const std::vector<std::string>& names) {
    GraphBuilder builder = n.builder().branch();
    Scope scope(n.scope().model(), builder, &n.scope());
    for (const std::string& name : names) {
        const Var outer = n.scope().find(name);
        scope.define(name, {builder, builder.input(name, {outer.type(), outer.shape()})});
    }
    for (const Var& output : scope.lower(proto)) builder.output("", output.id());
    return std::make_shared<const Graph>(simplified(builder.finish()));
}

Results ifOp(SourceNode& n) {
    const GraphProto& yes = n.graph("then_branch");
    const GraphProto& no = n.graph("else_branch");
    if (const Constant condition = n[0].constant(); condition && condition->count() == 1) {
        return Scope(n.scope().model(), n.builder(), &n.scope()).lower(condition->integer(0) != 0 ? yes : no);
    }
    std::vector<std::string> names;
    collectFreeNames(yes, names);
    collectFreeNames(no, names);
    std::erase_if(names, [&](const std::string& name) { return n.scope().find(name).constant() != nullptr; });
    std::vector<ValueId> inputs{n[0].id()};
    for (const std::string& name : names) inputs.push_back(n.scope().find(name).id());

    Vars results;
    for (const ValueId id : n.builder().addNode(If{lowerBranch(n, yes, names), lowerBranch(n, no, names)}, inputs)) {
        results.emplace_back(n.builder(), id);
    }
    return results;
}

constexpr Lowering kLowerings[] = {{"If", ifOp}};

}  // namespace

Lowerings controlOps() { return kLowerings; }

}  // namespace minnow::impl::onnx
