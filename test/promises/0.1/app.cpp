// Sums three frames in a session's state, resets it, and asks for what is not there.
#include <cstdio>
#include <minnow/Interpreter.hpp>

int main(int argc, char** argv) try {
    const auto net = minnow::Interpreter::createFromFile(argv[argc - 1]);
    std::printf("%s %s %s\n", net->inputs()[0].name.c_str(), net->inputs()[1].name.c_str(),
                net->outputs()[0].name.c_str());
    minnow::ScheduleConfig config;
    config.backends = {minnow::Backend::OpenCL, minnow::Backend::Cpu};
    config.numThread = 2;
    config.precision = minnow::Precision::High;
    config.states = {{"total", "y"}};
    const auto session = net->createSession(config);

    minnow::Tensor frame({3}, minnow::DataType::Float32);
    for (int i = 0; i < 3; ++i) frame.host<float>()[i] = static_cast<float>(i + 1);
    minnow::Tensor* x = net->getSessionInput(session, "x");
    net->resizeTensor(x, frame.shape());
    net->resizeSession(session);
    x->copyFromHostTensor(&frame);
    for (const int frames : {3, 1}) {
        session->resetState();
        for (int i = 0; i < frames; ++i) net->runSession(session);
        const float* sums = net->getSessionOutput(session, "y")->host<float>();
        std::printf("%g %g %g\n", sums[0], sums[1], sums[2]);
    }
    net->getSessionInput(session, "z");
} catch (const minnow::Error& error) {
    std::puts(error.code() == MINNOW_INVALID_ARGUMENT ? "refused" : error.what());
}
