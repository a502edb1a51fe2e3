#include "core/session/expression.hpp"

namespace minnow::impl {

DataType Expression::Step::workingType() const {
    return infoOf(function).signature == Signature::Bits && type == DataType::Bool ? DataType::Int64
                                                                                   : heldType(arguments.back().type);
}

Expression Expression::then(const Expression& next) const {
    using Kind = Argument::Kind;
    Expression both = *this;
    const auto before = static_cast<int>(steps.size());
    for (Step step : next.steps) {
        for (Argument& argument : step.arguments) {
            if (argument.kind == Kind::Step) argument.index += before;
            if (argument.kind == Kind::Operand) argument.index += static_cast<int>(operands.size());
            if (argument.kind == Kind::Anchor && before > 0) argument = {Kind::Step, argument.type, before - 1};
        }
        both.steps.push_back(std::move(step));
    }
    both.operands.insert(both.operands.end(), next.operands.begin(), next.operands.end());
    return both;
}

}  // namespace minnow::impl
