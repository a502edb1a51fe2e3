#include <utility>
#include "api/handles.hpp"

using namespace minnow::impl;

namespace {

void collectConstants(const Graph& graph, std::map<const std::byte*, int64_t>& bytesAt) {
    for (const Value& value : graph.values) {
        if (!value.constant) continue;
        for (const Tensor* part : value.constant->parts()) bytesAt[part->data()] = static_cast<int64_t>(part->bytes());
    }
    for (const Node& node : graph.nodes) {
        for (const auto& body : subgraphsOf(node.op)) collectConstants(*body, bytesAt);
    }
}

int64_t weightBytesOf(const Graph& graph) {
    std::map<const std::byte*, int64_t> bytesAt;
    collectConstants(graph, bytesAt);
    int64_t total = 0;
    for (const auto& [address, bytes] : bytesAt) total += bytes;
    return total;
}

/// One sentence for each reason.
std::vector<std::string> fallbackWarnings(const std::vector<KernelReport>& kernels) {
    std::map<std::string, std::vector<std::string>> nodesByReason;
    for (const KernelReport& kernel : kernels) {
        if (!kernel.fellBack) continue;
        std::vector<std::string>& nodes = nodesByReason[kernel.reason];
        nodes.insert(nodes.end(), kernel.nodes.begin(), kernel.nodes.end());
    }
    std::vector<std::string> warnings;
    for (const auto& [reason, nodes] : nodesByReason) {
        const std::string others = nodes.size() > 1 ? formatted(" and {} more run", nodes.size() - 1) : " runs";
        warnings.push_back(formatted("node \"{}\"{} on the CPU ({})", nodes[0], others, reason));
    }
    return warnings;
}

}  // namespace

struct minnow_session {
    struct Kernel {
        std::vector<const char*> nodes;
        minnow_kernel_info info;
    };

    minnow_session(const std::shared_ptr<const Graph>& graph, BackendChoice choice, const SessionOptions& options)
        : session(graph, std::move(choice.backends), options),
          device(std::move(choice.device)),
          notes(std::move(choice.warnings)),
          info{choice.chosen, device.c_str(), choice.precision, weightBytesOf(*graph)} {
        info.open_ms = choice.openSeconds * 1e3;
        for (size_t i = 0; i < graph->inputs.size(); ++i) {
            inputs.push_back(
                {&session.input(i), formatted("input \"{}\"", graph->inputs[i].name), nullptr, &session, i});
        }
        for (size_t i = 0; i < graph->outputs.size(); ++i) {
            outputs.push_back({&session.output(i), formatted("output \"{}\"", graph->outputs[i].name)});
        }
    }

    /// Brings the kernels and warnings up to the session's placement.
    void describe() {
        if (std::exchange(placements, session.placements()) == session.placements()) return;
        reports = session.kernels();
        warnings = notes;
        kernels.clear();
        for (const KernelReport& report : reports) {
            Kernel& kernel = kernels.emplace_back();
            for (const std::string& node : report.nodes) kernel.nodes.push_back(node.c_str());
            kernel.info = {report.backend == "cpu" ? MINNOW_CPU : info.backend, report.name.c_str(),
                           kernel.nodes.size(), kernel.nodes.data(), report.reason.c_str()};
        }
        std::ranges::move(fallbackWarnings(reports), std::back_inserter(warnings));
    }

    Session session;
    std::string device;
    std::vector<std::string> notes;  ///< The warnings that no placement changes.
    int placements = 0;
    std::vector<KernelReport> reports;
    std::vector<std::string> warnings;
    minnow_session_info info;
    std::vector<minnow_tensor> inputs;
    std::vector<minnow_tensor> outputs;
    std::vector<Kernel> kernels;
};

Session& sessionOf(minnow_session* session) { return session->session; }

minnow_status minnow_session_create(minnow_interpreter* interpreter, const minnow_config* config,
                                    minnow_session** session) {
    return guarded([&] {
        required(session, "result");
        const Config chosen = config ? *config : minnow_config();
        BackendChoice choice = required(interpreter, "interpreter")->runtime.choose(chosen, interpreter->graph);
        auto made = std::make_unique<minnow_session>(interpreter->graph, std::move(choice), chosen.session);
        try {
            const std::string kept = chosen.cacheFile.empty() ? "" : interpreter->runtime.updateCacheFile();
            if (!kept.empty())
                made->notes.push_back(formatted("the cache file held something else, which is now \"{}\"", kept));
        } catch (const Error& error) {
            made->notes.push_back(formatted("the cache is not kept: {}", error.what()));
        }
        made->describe();
        *session = made.release();
    });
}

void minnow_session_destroy(minnow_session* session) { delete session; }

minnow_status minnow_session_input(minnow_session* session, const char* name, minnow_tensor** tensor) {
    return guarded([&] {
        const std::vector<Port>& ports = required(session, "session")->session.graph().inputs;
        *required(tensor, "result") = &session->inputs[findPort(ports, name, "input")];
    });
}

minnow_status minnow_session_output(minnow_session* session, const char* name, minnow_tensor** tensor) {
    return guarded([&] {
        const std::vector<Port>& ports = required(session, "session")->session.graph().outputs;
        *required(tensor, "result") = &session->outputs[findPort(ports, name, "output")];
    });
}

minnow_status minnow_session_resize(minnow_session* session) {
    return guarded([&] {
        required(session, "session")->session.resize();
        session->describe();
    });
}

minnow_status minnow_session_run(minnow_session* session) {
    return guarded([&] {
        required(session, "session")->session.run();
        session->describe();
    });
}

const minnow_session_info* minnow_session_describe(minnow_session* session) {
    if (!session) return nullptr;
    const Usage usage = session->session.usage();
    session->info.activation_bytes = usage.activationBytes;
    session->info.variants_timed = usage.variantsTimed;
    session->info.variants_dropped = usage.variantsDropped;
    session->info.cache_hits = usage.cacheHits;
    session->info.cache_misses = usage.cacheMisses;
    session->info.compile_ms = usage.compileSeconds * 1e3;
    session->info.tune_ms = usage.tuneSeconds * 1e3;
    session->info.pack_ms = usage.packSeconds * 1e3;
    return &session->info;
}

const minnow_kernel_info* minnow_session_kernel(const minnow_session* session, size_t index) {
    return session ? infoAt(session->kernels, index) : nullptr;
}

const char* minnow_session_warning(const minnow_session* session, size_t index) {
    return session && index < session->warnings.size() ? session->warnings[index].c_str() : nullptr;
}
