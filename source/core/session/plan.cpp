#include "core/session/plan.hpp"

#include <algorithm>

#include "core/session/host_work.hpp"
#include "core/session/sizer.hpp"

namespace minnow::impl {

/// A segment at work: on a backend, or one node on the host.
class Plan::Step {
public:
    Step(Plan& plan, const Segment& segment, const Uses& uses, const std::vector<bool>& unfused)
        : plan_(plan),
          graph_(plan.graph_),
          backend_(segment.backend),
          first_(segment.nodes[0]),
          sizer_(graph_, segment.nodes) {
        if (backend_) {
            std::vector<NodeId> nodes = segment.nodes;
            std::erase_if(nodes, [&](NodeId id) { return graph_.isShapeArithmetic(graph_.nodes[id]); });
            Schedule schedule =
                makeSchedule({graph_, uses, nodes, unfused, backend_->lanes(), plan.context_.observer != nullptr});
            for (const Storage& storage : schedule.storages) {
                if (storage.kind == Storage::Kind::Output) results_.push_back(storage.value);
            }
            executable_ = backend_->compile(std::move(schedule), plan.context_.bindings);
        } else {
            results_ = node().outputs;
            host_ = HostWork::create(plan, node());
        }
        for (const ValueId result : results_) plan.tensor(result).resize(plan.tensor(result).sizes());
    }

    bool canResizeAhead() const { return !sizer_.needsData() && !isShapedByRunning(node().op); }

    void resize() {
        if (!sizer_.isStale(plan_.tensors_)) return;
        sizer_.update(plan_.tensors_, plan_.context_.bindings);
        if (executable_) executable_->resize(plan_.context_.bindings);
        if (host_) about(node(), [&] { host_->resize(); });
        sizer_.confirm();
    }

    void run() {
        resize();
        if (executable_) {
            executable_->run(plan_.tensors_);
        } else if (!graph_.isShapeArithmetic(node())) {
            about(node(), [&] { host_->run(); });
        }
        if (!plan_.context_.observer) return;
        for (const ValueId result : results_) plan_.context_.observer(graph_, result, plan_.tensor(result));
    }

    void report(std::vector<KernelReport>& reports) const {
        if (executable_) {
            for (const auto& kernel : executable_->kernels()) reports.push_back(reportOn(backend_->name(), kernel));
        } else if (!graph_.isShapeArithmetic(node())) {
            const char* kind = isHostOp(node().op) ? "host" : "reference";
            reports.push_back(reportOn("cpu", {formatted("{} {}", kind, nameOf(node().op)), {first_}}));
        }
        for (const auto& child : children()) std::ranges::move(child->kernels(), std::back_inserter(reports));
    }

    Usage usage() const {
        Usage total = executable_ ? executable_->usage() : Usage{};
        for (const ValueId result : results_) total += {static_cast<int64_t>(plan_.tensor(result).bytes())};
        for (const auto& child : children()) total += child->usage();
        return total;
    }

private:
    const Node& node() const { return graph_.nodes[first_]; }

    std::span<const std::unique_ptr<Plan>> children() const {
        if (!host_) return {};
        return host_->children();
    }

    KernelReport reportOn(std::string_view backend, const KernelSummary& kernel) const {
        KernelReport report{std::string(backend), kernel.name, {}, {}};
        for (const NodeId id : kernel.nodes) {
            for (const std::string& name : graph_.nodes[id].names) {
                if (std::ranges::count(report.nodes, name) == 0) report.nodes.push_back(name);
            }
            if (report.reason.empty()) report.reason = plan_.placement_.reason(id);
            report.fellBack = report.fellBack || plan_.placement_.fellBack(id);
        }
        return report;
    }

    Plan& plan_;
    const Graph& graph_;
    Backend* backend_;
    NodeId first_;
    Sizer sizer_;
    std::vector<ValueId> results_;  ///< The host tensors that it needs room in.
    std::unique_ptr<Executable> executable_;
    std::unique_ptr<HostWork> host_;
};

Plan::Plan(const Graph& graph, PlanContext& context)
    : graph_(graph), context_(context), placement_(graph, context.backends, context.bindings) {
    tensors_.reserve(graph.values.size());
    for (const Value& value : graph.values) {
        tensors_.emplace_back(value.type);
        if (value.constant) tensors_.back().borrow(*value.constant);
    }
    for (const Port& output : graph.outputs) {
        // An output always has memory of its own, and is empty until its sizes are known.
        const Value& value = graph.values[output.value];
        tensor(output.value) = Tensor(value.type, Sizes(value.shape.size()));
        if (value.constant) tensor(output.value).assign(*value.constant);
    }

    const Uses uses(graph);
    std::vector<bool> unfused(graph.nodes.size());
    for (;;) {
        try {
            build(uses, unfused);
            return;
        } catch (const RegionDeclined& declined) {
            if (declined.nodes().empty()) fail(declined.fault(), "{}", declined.what());
            if (declined.nodes().size() == 1) placement_.decline(declined.nodes()[0], declined.what());
            for (const NodeId id : declined.nodes()) unfused[id] = true;
        }
    }
}

Plan::~Plan() = default;

void Plan::build(const Uses& uses, const std::vector<bool>& unfused) {
    steps_.clear();
    for (const Segment& segment : placement_.segments(uses)) {
        steps_.push_back(std::make_unique<Step>(*this, segment, uses, unfused));
    }
}

void Plan::resize() {
    for (const auto& step : steps_) {
        if (!step->canResizeAhead()) return;
        step->resize();
    }
}

void Plan::run() {
    for (const auto& step : steps_) step->run();
}

std::vector<KernelReport> Plan::kernels() const {
    std::vector<KernelReport> reports;
    for (const auto& step : steps_) step->report(reports);
    return reports;
}

Usage Plan::usage() const {
    Usage total;
    for (const auto& step : steps_) total += step->usage();
    return total;
}

}  // namespace minnow::impl
