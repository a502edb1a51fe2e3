#include <flatbuffers/flexbuffers.h>

#include "converter/lowering/detection.hpp"
#include "converter/raw_data.hpp"
#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

std::string_view optionsOf(Operator& n) {
    const wire::Operator& op = n.table();
    return op.custom_offset() > 1 ? partOf(n.scope().model().file, "the file", op.custom_offset(), op.custom_size())
                                  : bytesOf(op.custom_options());
}

/// MediaPipe's. Its options are three int32: 1 for same padding, then the strides across and down.
Results transposeConvWithBias(Operator& n) {
    const Sizes options = fromBytes(DataType::Int32, {3}, partOf(optionsOf(n), "its options", 0, 12)).integers();
    const bool isSame = options[0] == 1;
    const Sizes strides{options[2], options[1]};
    Vars sizes;
    for (int64_t i = 0; i < 2; ++i) {
        if (strides[i] < 1) invalid("the strides must be positive");
        const Var last = n[0].size(1 + i) - 1;
        const Var kernel = n[1].size(1 + i);
        const Var stride = last.integer(strides[i]);
        sizes.push_back(last * stride + (isSame ? minimum(kernel, last % stride + 1) : kernel));
    }
    return transposeConv(n[0], n[1], strides, sizes, isSame) + n[2];
}

Results detectionPostProcess(Operator& n) {
    const std::string_view bytes = optionsOf(n);
    const std::vector<uint8_t> aligned(bytes.begin(), bytes.end());
    if (!flexbuffers::VerifyBuffer(aligned.data(), aligned.size())) invalid("its options are damaged");
    const flexbuffers::Map options = flexbuffers::GetRoot(aligned).AsMap();
    std::vector<double> scales;
    for (const char* name : {"y_scale", "x_scale", "h_scale", "w_scale"}) scales.push_back(options[name].AsFloat());
    const flexbuffers::Reference perClass = options["detections_per_class"];
    return detect(n[0], n[1], n[2],
                  {.classes = options["num_classes"].AsInt32(),
                   .most = options["max_detections"].AsInt32(),
                   .classesPerBox = options["max_classes_per_detection"].AsInt32(),
                   .mostPerClass = perClass.IsNull() ? 100 : perClass.AsInt32(),
                   .suppressesByClass = options["use_regular_nms"].AsBool(),
                   .leastScore = options["nms_score_threshold"].AsFloat(),
                   .overlap = options["nms_iou_threshold"].AsFloat(),
                   .scales = scales});
}

constexpr Lowering kLowerings[] = {
    {"Convolution2DTransposeBias", transposeConvWithBias},
    {"TFLite_Detection_PostProcess", detectionPostProcess},
};

}  // namespace

Lowerings customOps() { return kLowerings; }

}  // namespace minnow::impl::tflite
