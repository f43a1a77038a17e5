// A finite model under a policy without memory, as one Markov chain. A node is a state together with the
// distribution of its observation; an edge is a whole step: observation, action and transition.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "steadygrad/finite/policy.hpp"

namespace steadygrad {

class StepGraph {
 public:
  /// Finds the nodes that the start can reach, and gives up once they have over `most_edges` edges.
  StepGraph(const FiniteModel& model, const TablePolicy& policy, std::size_t most_edges)
      : model_(&model), policy_(&policy), node_of_view_(model.parts().observations.rows(), kUnseen) {
    for (Distributions::InnerIterator entry(model.parts().start, 0); entry; ++entry) {
      const int view = model.view_at_start(static_cast<int>(entry.col()));
      if (entry.value() > 0) starts_.push_back({entry.value(), node_of(view)});
    }
    for (std::uint32_t node = 0; node < views_.size() && edges_ <= most_edges; ++node) {
      each_edge(node, [&](double, std::uint32_t, std::uint32_t, double) { return ++edges_ <= most_edges; });
    }
  }

  struct Start {
    double probability;
    std::uint32_t node;
  };

  [[nodiscard]] const std::vector<Start>& starts() const { return starts_; }
  [[nodiscard]] std::size_t nodes() const { return views_.size(); }
  [[nodiscard]] std::size_t edges() const { return edges_; }
  [[nodiscard]] int state_of(std::uint32_t node) const { return views_[node] % model_->states(); }

  /// Calls visit(probability, next node, cell, reward) for each edge that leaves a node, while it is true.
  void each_edge(std::uint32_t node, auto visit) {
    const int state = state_of(node);
    if (policy_->is_chain()) {
      each_move(state, 0, 1, [&](double p, std::uint32_t next, int entry) {
        return visit(p, next, entry, model_->parts().rewards[entry]);
      });
      return;
    }
    for (Distributions::InnerIterator seen(model_->parts().observations, views_[node]); seen; ++seen) {
      for (int action = 0; action < model_->actions(); ++action) {
        const auto cell = static_cast<std::uint32_t>((seen.col() * model_->actions()) + action);
        const bool go_on = each_move(state, action, seen.value() * policy_->actions(seen.col(), action),
                                     [&](double p, std::uint32_t next, int entry) {
                                       return visit(p, next, cell, model_->parts().rewards[entry]);
                                     });
        if (!go_on) return;
      }
    }
  }

 private:
  static constexpr std::uint32_t kUnseen = ~0U;
  /// Looking further for a twin would make models with many actions quadratic.
  static constexpr int kTwinsTried = 16;

  bool each_move(int state, int action, double chance, auto visit) {
    const FiniteParts& parts = model_->parts();
    const double restart = model_->restarts() ? parts.restart[state] : 0;
    const int* const starts = parts.transitions.outerIndexPtr() + (std::ptrdiff_t{action} * model_->states());
    double restarting = 0;
    for (int entry = starts[state]; entry < starts[state + 1]; ++entry) {
      const double p = chance * parts.transitions.valuePtr()[entry];
      const int view = model_->view_after(action, parts.transitions.innerIndexPtr()[entry]);
      if (p * (1 - restart) > 0 && !visit(p * (1 - restart), node_of(view), entry)) return false;
      // Restarts that look alike share their edges.
      restarting += p * restart;
      const bool next_is_alike = !policy_->is_chain() && entry + 1 < starts[state + 1] &&
                                 parts.rewards[entry + 1] == parts.rewards[entry];
      if (restarting == 0 || next_is_alike) continue;
      for (const Start& start : starts_) {
        if (!visit(restarting * start.probability, start.node, entry)) return false;
      }
      restarting = 0;
    }
    return true;
  }

  /// Views of one state with the same distribution are twins, and share a node.
  std::uint32_t node_of(int view) {  // NOLINT(misc-no-recursion): only to a twin
    if (node_of_view_[view] != kUnseen) return node_of_view_[view];
    const int state = view % model_->states();
    for (int block = 0; block < std::min(view / model_->states(), kTwinsTried); ++block) {
      const int twin = (block * model_->states()) + state;
      if (same_distribution(twin, view)) return node_of_view_[view] = node_of(twin);
    }
    views_.push_back(view);
    return node_of_view_[view] = static_cast<std::uint32_t>(views_.size() - 1);
  }

  [[nodiscard]] bool same_distribution(int first, int second) const {
    Distributions::InnerIterator a(model_->parts().observations, first);
    Distributions::InnerIterator b(model_->parts().observations, second);
    for (; a && b && a.col() == b.col() && a.value() == b.value(); ++a) ++b;
    return !a && !b;
  }

  const FiniteModel* model_;
  const TablePolicy* policy_;
  std::vector<std::uint32_t> node_of_view_;
  std::vector<int> views_;
  std::vector<Start> starts_;
  std::size_t edges_ = 0;
};

}  // namespace steadygrad
