#include "core/schedule/expression.hpp"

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

Expression Expression::withOperand(int index, const Expression& value) const {
    using Kind = Argument::Kind;
    Expression both = value.then(*this);
    const int gone = static_cast<int>(value.operands.size()) + index;
    both.operands.erase(both.operands.begin() + gone);
    for (size_t i = value.steps.size(); i < both.steps.size(); ++i) {
        for (Argument& argument : both.steps[i].arguments) {
            if (argument.kind != Kind::Operand || argument.index < gone) continue;
            if (argument.index-- == gone)
                argument = {Kind::Step, argument.type, static_cast<int>(value.steps.size()) - 1};
        }
    }
    return both;
}

Expression Expression::reading(const TensorView& tensor, DataType type) {
    return {{{Function::Cast, type, {{Argument::Kind::Operand, type}}}}, {tensor}};
}

}  // namespace minnow::impl
