// A finite model under a policy, as one Markov chain. A node is a state together with the distribution of its
// observation; an edge is a whole step: observation, action and transition.
//
// A controller's nodes hold its memory too, and its step takes two edges, one for each of its choices. The
// first observes and updates the memory, and pays nothing. The second acts and moves.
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
      : model_(&model),
        policy_(&policy),
        memories_(std::max<Eigen::Index>(1, policy.memory.cols())),
        first_seen_(static_cast<int>(model.parts().observations.rows())),
        node_at_(places(model, policy), kUnseen) {
    for (Distributions::InnerIterator entry(model.parts().start, 0); entry; ++entry) {
      const int view = model.view_at_start(static_cast<int>(entry.col()));
      if (entry.value() > 0) starts_.push_back({entry.value(), node_of({view, 0})});
    }
    for (std::uint32_t node = 0; node < places_.size() && edges_ <= most_edges; ++node) {
      each_edge(node, [&](double, std::uint32_t, std::uint32_t, double) { return ++edges_ <= most_edges; });
    }
  }

  /// The most nodes that the graph could have.
  static std::size_t places(const FiniteModel& model, const TablePolicy& policy) {
    const Eigen::Index views = model.parts().observations.rows();
    return policy.has_memory() ? (views + model.states()) * policy.memory.cols() : views;
  }

  struct Start {
    double probability;
    std::uint32_t node;
  };

  [[nodiscard]] const std::vector<Start>& starts() const { return starts_; }
  [[nodiscard]] std::size_t nodes() const { return places_.size(); }
  [[nodiscard]] std::size_t edges() const { return edges_; }
  [[nodiscard]] int state_of(std::uint32_t node) const { return places_[node].view % model_->states(); }
  [[nodiscard]] int edges_per_step() const { return policy_->has_memory() ? 2 : 1; }

  /// Calls visit(probability, next node, cell, reward) for each edge that leaves a node, while it is true.
  void each_edge(std::uint32_t node, auto visit) {
    const int state = state_of(node);
    const auto [view, memory] = places_[node];
    if (policy_->is_chain()) {
      each_move(state, 0, 0, 1, [&](double p, std::uint32_t next, int entry) {
        return visit(p, next, entry, model_->parts().rewards[entry]);
      });
    } else if (view >= first_seen_) {
      each_action(places_[node], memory, 1, visit);
    } else {
      for (Distributions::InnerIterator seen(model_->parts().observations, view); seen; ++seen) {
        const bool go_on = policy_->has_memory()
                               ? each_update(places_[node], seen.col(), seen.value(), visit)
                               : each_action(places_[node], seen.col(), seen.value(), visit);
        if (!go_on) return;
      }
    }
  }

 private:
  /// Views from `first_seen_` on are states that a controller has observed, and has yet to act in.
  struct Place {
    int view, memory;
  };

  static constexpr std::uint32_t kUnseen = ~0U;
  /// Looking further for a twin would make models with many actions quadratic.
  static constexpr int kTwinsTried = 16;

  /// The edges that draw an action from a `row` of the policy, which has the probability `chance`.
  bool each_action(Place from, Eigen::Index row, double chance, auto visit) {
    for (int action = 0; action < model_->actions(); ++action) {
      const auto cell =
          static_cast<std::uint32_t>(policy_->memory.size() + (row * model_->actions()) + action);
      const auto take = [&](double p, std::uint32_t next, int entry) {
        return visit(p, next, cell, model_->parts().rewards[entry]);
      };
      if (!each_move(from.view % model_->states(), from.memory, action,
                     chance * policy_->actions(row, action), take))
        return false;
    }
    return true;
  }

  /// The edges that draw a controller's next memory, after an observation of that `chance`.
  bool each_update(Place from, Eigen::Index observation, double chance, auto visit) {
    const Eigen::Index row = (Eigen::Index{from.memory} * model_->observations()) + observation;
    const int seen = first_seen_ + (from.view % model_->states());
    for (int next = 0; next < memories_; ++next) {
      const double p = chance * policy_->memory(row, next);
      const auto cell = static_cast<std::uint32_t>((row * memories_) + next);
      if (p > 0 && !visit(p, node_of({seen, next}), cell, 0.0)) return false;
    }
    return true;
  }

  bool each_move(int state, int memory, int action, double chance, auto visit) {
    const FiniteParts& parts = model_->parts();
    const double restart = model_->restarts() ? parts.restart[state] : 0;
    const int* const starts = parts.transitions.outerIndexPtr() + (std::ptrdiff_t{action} * model_->states());
    double restarting = 0;
    for (int entry = starts[state]; entry < starts[state + 1]; ++entry) {
      const double p = chance * parts.transitions.valuePtr()[entry];
      const int view = model_->view_after(action, parts.transitions.innerIndexPtr()[entry]);
      if (p * (1 - restart) > 0 && !visit(p * (1 - restart), node_of({view, memory}), entry)) return false;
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
  std::uint32_t node_of(Place place) {  // NOLINT(misc-no-recursion): only to a twin
    const auto [view, memory] = place;
    std::uint32_t& node = node_at_[(view * memories_) + memory];
    if (node != kUnseen) return node;
    const int state = view % model_->states();
    for (int block = 0; view < first_seen_ && block < std::min(view / model_->states(), kTwinsTried);
         ++block) {
      const int twin = (block * model_->states()) + state;
      if (same_distribution(twin, view)) return node = node_of({twin, memory});
    }
    places_.push_back(place);
    return node = static_cast<std::uint32_t>(places_.size() - 1);
  }

  [[nodiscard]] bool same_distribution(int first, int second) const {
    Distributions::InnerIterator a(model_->parts().observations, first);
    Distributions::InnerIterator b(model_->parts().observations, second);
    for (; a && b && a.col() == b.col() && a.value() == b.value(); ++a) ++b;
    return !a && !b;
  }

  const FiniteModel* model_;
  const TablePolicy* policy_;
  Eigen::Index memories_;
  int first_seen_;
  std::vector<std::uint32_t> node_at_;
  std::vector<Place> places_;
  std::vector<Start> starts_;
  std::size_t edges_ = 0;
};

}  // namespace steadygrad
