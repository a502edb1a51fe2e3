// Custom ops in the C++ API: an app supplies a shape rule and a CPU kernel for an op that Minnow lacks, and registers
// them in ScheduleConfig::customOps.

#pragma once

#include <functional>
#include <map>

#include "minnow/Tensor.hpp"

namespace minnow {
inline namespace MINNOW_FORM {

/// The tensors of one node, which are valid during one call. Only the outputs may be changed.
struct OpCall {
    explicit OpCall(const minnow_op_call& call) {
        const auto borrow = [](minnow_tensor* handle) { return Tensor(Tensor::Borrowed(), handle); };
        for (size_t i = 0; i < call.input_count; ++i) inputs.push_back(borrow(call.inputs[i]));
        for (size_t i = 0; i < call.output_count; ++i) outputs.push_back(borrow(call.outputs[i]));
        for (size_t i = 0; i < call.attribute_count; ++i)
            attributes.emplace(call.attribute_names[i], borrow(call.attributes[i]));
    }

    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    /// Each attribute is a float32 or int64 scalar or list, a tensor, or the uint8 bytes of a text.
    std::map<std::string, Tensor> attributes;
    /// A callback can fail without throwing by putting the reason here.
    std::string error;
};

/// An app's own CPU kernel, for nodes that `minnow convert --allow-custom-ops` has kept. What either function throws
/// becomes an Error that names the node. Sessions on several threads may call them at once.
struct CustomOp {
    /// This is the shape rule: it resizes each output, from the attributes and the inputs' shapes.
    std::function<void(OpCall&)> resize;
    std::function<void(OpCall&)> run;
};

namespace detail {

template <std::function<void(OpCall&)> CustomOp::* Step>
const char* callOp(void* op, const minnow_op_call* call) {
    thread_local std::string message;
    message = shielded(
        [&] {
            OpCall tensors(*call);
            (static_cast<CustomOp*>(op)->*Step)(tensors);
            return tensors.error;
        },
        [](const char* thrown) { return std::string(*thrown != 0 ? thrown : "it has failed"); });
    return message.empty() ? nullptr : message.c_str();
}

inline minnow_status addOp(minnow_config* config, const std::string& name, const CustomOp& op) {
    return minnow_config_add_op(config, name.c_str(), callOp<&CustomOp::resize>, callOp<&CustomOp::run>,
                                new CustomOp(op), release<CustomOp>);
}

}  // namespace detail
}  // namespace MINNOW_FORM
}  // namespace minnow
