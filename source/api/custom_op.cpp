// The C function minnow_config_add_op, which registers an app's custom op. It wraps the two C callbacks as the CustomOp
// that core calls.

#include "api/handles.hpp"

using namespace minnow::impl;

namespace {

CustomOp::Callback wrap(minnow_op_callback callback, const std::shared_ptr<void>& user, bool resizes) {
    return [=](const Custom& op, reference::Inputs inputs, std::span<Tensor* const> outputs) {
        std::vector<minnow_tensor> handles;
        for (const Tensor* input : inputs) handles.push_back({const_cast<Tensor*>(input), "an input"});
        for (Tensor* output : outputs)
            handles.push_back({.tensor = output, .label = "an output", .isResizable = resizes});
        std::vector<minnow_tensor*> pointers;
        for (minnow_tensor& handle : handles) pointers.push_back(&handle);
        std::vector<const char*> names;
        for (const std::string& name : op.attributes) names.push_back(name.c_str());

        const size_t count = inputs.size() - names.size();
        const minnow_op_call call{
            count,        pointers.data(),         outputs.size(), pointers.data() + inputs.size(),
            names.size(), pointers.data() + count, names.data()};
        if (const char* complaint = callback(user.get(), &call)) invalid("{}", complaint);
    };
}

}  // namespace

minnow_status minnow_config_add_op(minnow_config* config, const char* name, minnow_op_callback resize,
                                   minnow_op_callback run, void* user, void (*release)(void*)) {
    return guarded([&] {
        const std::shared_ptr<void> owner = owning(user, release);
        CustomOp op{wrap(required(resize, "shape rule"), owner, true), wrap(required(run, "kernel"), owner, false)};
        required(config, "config")->session.customOps[required(name, "name")] = std::move(op);
    });
}
