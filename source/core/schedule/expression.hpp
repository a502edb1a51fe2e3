// Fused elementwise work as a small program of scalar functions. A region's prologues and its epilogue are Expressions,
// which the CPU interprets and the GPUs print as kernel source.

#pragma once

#include "core/ops/scalar.hpp"
#include "core/tensor/data_type.hpp"
#include "core/tensor/layout.hpp"

namespace minnow::impl {

using StorageId = int32_t;

struct TensorView {
    StorageId storage = -1;
    Layout layout;
};

/// A list of scalar functions over one value, the anchor, and further operands. The result is that of the last step, or
/// the anchor if there are no steps.
struct Expression {
    struct Argument {
        enum class Kind : uint8_t { Anchor, Step, Operand, Literal };
        Kind kind = Kind::Anchor;
        DataType type = DataType::Float32;
        int index = 0;
        float real = 0;       ///< It holds a literal whose type isHeldAsReal().
        int64_t integer = 0;  ///< It holds a literal of any other type.
    };
    struct Step {
        Function function;
        DataType type;  ///< This is the type of the step's result.
        std::vector<Argument> arguments;

        /// Returns the type that the step calculates in.
        DataType workingType() const;
    };

    std::vector<Step> steps;
    std::vector<TensorView> operands;  ///< Each operand is broadcast to the anchor's shape.

    /// Returns the composition in which this expression's result is the anchor of `next`.
    Expression then(const Expression& next) const;
    /// Returns this expression with `value` substituted for one operand. Neither expression may have an anchor.
    Expression withOperand(int index, const Expression& value) const;

    /// Returns an expression without an anchor that only reads the tensor.
    static Expression reading(const TensorView& tensor, DataType type);
};

/// Returns whether a kernel holds this type as a float32, as it does floats and bools. It holds any other as a 64-bit
/// integer.
inline bool isHeldAsReal(DataType type) { return isFloat(type) || type == DataType::Bool; }

inline DataType heldType(DataType type) {
    if (isHeldAsReal(type)) return DataType::Float32;
    return type == DataType::UInt64 ? type : DataType::Int64;
}

}  // namespace minnow::impl
