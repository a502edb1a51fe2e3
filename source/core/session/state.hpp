#pragma once

#include <algorithm>

#include "core/session/plan.hpp"

namespace minnow::impl {

/// What a session hands from one run to the next. Where the output is the input and more, both are a KvCache. Any other
/// is copied, on the device if the plan ends there.
class State {
public:
    /// Replaces the graph with one that has the stores, and hints at their sizes.
    State(std::shared_ptr<const Graph>& graph, const StatePairs& pairs, PlanContext& context);

    std::span<const KvCache> kvCaches() const { return kvCaches_; }
    bool holds(ValueId input) const { return std::ranges::count(pairs_, input, &Pair::input) > 0; }
    /// Whether the input has yet to take its sizes from the others.
    bool isFresh(ValueId input) const;
    /// The value whose tensor has the elements of this one.
    ValueId holderOf(ValueId value) const;
    /// Each way in which it costs more than it might.
    std::vector<std::string> warnings(const Plan& plan) const;

    /// Gives each input its default if it has one. The others get zeros, and no length where they grow.
    void reset(Plan& plan);
    /// Makes the input's tensor dense and up to date, and takes it as it is at the next prepare().
    void expose(Plan& plan, ValueId input);
    void keepSizes(ValueId input);
    /// Sizes what is fresh by the inputs' symbols, adds to those, and makes room in the stores.
    void prepare(Plan& plan, Bindings& named);
    /// After a run. Returns whether any size has changed.
    bool handOn(Plan& plan);

private:
    struct Pair {
        const Port* port;
        ValueId input;
        ValueId output;
        Sizes first;  ///< Where no other input gives a size.
        bool grows = false;
        std::optional<KvCache> kvCache{};
        bool isFresh = true;
        bool isInBuffer = false;  ///< Then the input's tensor has only its sizes.
        Tensor spare{};
    };

    static void makeRoom(Plan& plan, Pair& pair, const Bindings& named);

    std::vector<Pair> pairs_;
    std::vector<KvCache> kvCaches_;
};

}  // namespace minnow::impl
