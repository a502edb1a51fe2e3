// Creates the sessions in which the quantizer runs the float model and its quantized variants, for calibration and for
// measuring errors.

#pragma once

#include "backend/cpu/cpu_backend.hpp"
#include "core/session/session.hpp"
#include "quantizer/samples.hpp"

namespace minnow::impl::quantizer {

/// This class opens sessions on the CPU, which share their packed GEMM weights.
class Runner {
public:
    explicit Runner(const Options& options) : options_(options) {}

    std::unique_ptr<Session> open(Graph graph) const {
        std::vector<std::unique_ptr<Backend>> backends;
        backends.push_back(cpu::createBackend(shared_, {.threads = options_.threads, .instructionSet = ""}));
        SessionOptions session;
        session.shapes = options_.shapes;
        session.seed = 0;  // The float model and the quantized one draw the same noise.
        return std::make_unique<Session>(std::make_shared<const Graph>(std::move(graph)), std::move(backends), session);
    }

private:
    const Options& options_;
    std::shared_ptr<cpu::Shared> shared_ = std::make_shared<cpu::Shared>();
};

}  // namespace minnow::impl::quantizer
