// Calibration for post-training quantization. It runs the float model on the user's samples, to choose each
// activation's int8 scale and zero point, and to compute the bias corrections.

#pragma once

#include "backend/cpu/cpu_backend.hpp"
#include "core/session/session.hpp"
#include "quantizer/layers.hpp"
#include "quantizer/samples.hpp"

namespace minnow::impl::quantizer {

/// This class opens the CPU sessions that run the float model and its quantized variants, for calibration and for
/// measuring errors. They share their packed GEMM weights.
class Runner {
public:
    explicit Runner(const Options& options) : options_(options) {}

    std::unique_ptr<Session> open(Graph graph) const {
        std::vector<std::unique_ptr<Backend>> backends;
        backends.push_back(cpu::createBackend(shared_, {.threads = options_.threads, .instructionSet = ""}));
        SessionOptions session;
        session.shapes = options_.shapes;
        session.seed = 0;  // The float model and the quantized one draw the same noise.
        return std::make_unique<Session>(asLoaded(std::move(graph)), std::move(backends), session);
    }

private:
    /// Dequantizes the weights of each Recurrent op, as loading the model's file would.
    static std::shared_ptr<const Graph> asLoaded(Graph graph);

    const Options& options_;
    std::shared_ptr<cpu::Shared> shared_ = std::make_shared<cpu::Shared>();
};

/// Runs the float model on all samples, and returns the parameters of each of the layers' quantization points. It also
/// sets each layer's bias correction, which cancels its mean error, and warns of a scale that is too coarse for many
/// channels.
std::map<ValueId, QuantParams> calibrate(const Graph& graph, std::vector<Layer>& layers, Samples& samples,
                                         const Runner& runner, const Options& options);

}  // namespace minnow::impl::quantizer
