#pragma once

#include <functional>
#include <map>
#include <string>

#include "core/tensor/limits.hpp"

namespace minnow::impl::converter {

enum class Format : uint8_t { Unknown, Minnow, Onnx, TfLite, Mnn, Caffe, TensorFlow, Torch };

struct Options {
    /// Fixes the shapes of these inputs, and with them each size of the same name.
    std::map<std::string, Sizes> shapes{};
    /// Keep an unknown ONNX op, for the app to supply.
    bool allowCustomOps = false;
    /// If it is unknown, the file's start and its name tell.
    Format format = Format::Unknown;
    /// Of a TFLite model: the function to convert, whose names the inputs and outputs then have.
    std::string signature{};
    /// Gives each variable of a TFLite model an input NAME and an output NAME.next.
    bool exposesState = false;
    /// For timing an MNN benchmark model, which has no weights.
    bool seedsStrippedWeights = false;
    std::function<void(std::string_view)> warn = [](std::string_view) {};
    ModelLimits limits{};
    /// The file that the result will replace, if any.
    std::string output{};
};

}  // namespace minnow::impl::converter
