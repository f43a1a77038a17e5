#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "steadygrad/finite/distributions.hpp"

namespace steadygrad {

/// The parts of a POMDP with S states and A actions. A Markov chain is the case of one action.
struct FiniteParts {
  /// Row a * S + s is the distribution of the state entered.
  Distributions transitions;
  /// One for each stored entry of `transitions`.
  Eigen::VectorXd rewards;
  /// Row s is the distribution of the observation in s. With A * S rows or more, row a * S + s follows
  /// action a, and S further rows follow a restart.
  Distributions observations;
  /// One row.
  Distributions start;
  /// By state left: the chance that a step ends in a draw from `start`. Empty if no step does.
  Eigen::VectorXd restart;
};

/// Optional names, for error messages.
struct Names {
  std::vector<std::string> states, actions, observations;
};

/// An immutable finite model whose parts have passed their checks.
class FiniteModel {
 public:
  explicit FiniteModel(FiniteParts parts, const Names& names = {}) : parts_(std::move(parts)) {
    check_shapes();
    const Describe state = [&](Eigen::Index s) { return named("state", s % states(), names.states); };
    const Describe under_action = [&](Eigen::Index row) {
      if (actions() == 1) return state(row);
      return text(state(row), " under ", named("action", row / states(), names.actions));
    };
    normalise(
        parts_.transitions,
        [&](Eigen::Index row) { return text("The transition probabilities from ", under_action(row)); },
        state);
    normalise(
        parts_.observations,
        [&](Eigen::Index row) {
          return text("The observation probabilities in ",
                      observes_action() ? under_action(row) : state(row));
        },
        [&](Eigen::Index y) { return named("observation", y, names.observations); });
    normalise(parts_.start, [](Eigen::Index) { return "The start probabilities"; }, state);
    check_rewards(under_action, state);
  }

  [[nodiscard]] const FiniteParts& parts() const { return parts_; }
  [[nodiscard]] int states() const { return static_cast<int>(parts_.transitions.cols()); }
  [[nodiscard]] int actions() const { return static_cast<int>(parts_.transitions.rows() / states()); }
  [[nodiscard]] int observations() const { return static_cast<int>(parts_.observations.cols()); }
  [[nodiscard]] bool restarts() const { return parts_.restart.size() > 0; }
  [[nodiscard]] bool observes_action() const { return parts_.observations.rows() > states(); }

  /// The row of `observations` that applies on entering a state by an action.
  [[nodiscard]] int view_after(int action, int state) const {
    return observes_action() ? (action * states()) + state : state;
  }

  /// The row that applies at the start. Without restarts no rows are set aside, and action 0 stands in.
  [[nodiscard]] int view_at_start(int state) const {
    return static_cast<int>(restarts() ? parts_.observations.rows() - states() : 0) + state;
  }

 private:
  static std::string named(const char* kind, Eigen::Index index, const std::vector<std::string>& names) {
    if (std::cmp_greater_equal(index, names.size())) return text(kind, " ", index);
    return text(kind, " ", index, " ('", names[index], "')");
  }

  void check_shapes() const {
    const auto& [transitions, rewards, observations, start, restart] = parts_;
    if (states() == 0 || actions() == 0 || transitions.rows() % states() != 0) {
      refuse("Transitions need S columns and A * S rows, not ", states(), " and ", transitions.rows(), ".");
    }
    if (rewards.size() != transitions.nonZeros()) refuse("Give one reward for each stored transition.");
    const Eigen::Index by_action = transitions.rows() + (restarts() ? states() : 0);
    if (observations.cols() == 0 || (observations.rows() != states() && observations.rows() != by_action)) {
      refuse("Observations need ", states(), " or ", by_action, " rows, and at least one column.");
    }
    if (start.rows() != 1 || start.cols() != states()) refuse("The start needs one row of ", states(), ".");
    if (restarts() && (restart.size() != states() || !(restart.array() >= 0 && restart.array() <= 1).all())) {
      refuse("Give one restart probability, from 0 to 1, for each state.");
    }
  }

  void check_rewards(const Describe& row_name, const Describe& column_name) const {
    const double* reward = parts_.rewards.data();
    for (Eigen::Index row = 0; row < parts_.transitions.rows(); ++row) {
      for (Distributions::InnerIterator entry(parts_.transitions, row); entry; ++entry, ++reward) {
        if (std::abs(*reward) <= kLargestReward) continue;
        refuse("The reward from ", row_name(row), " to ", column_name(entry.col()), " is ", *reward,
               ". Rewards must be finite, and at most ", kLargestReward, " in size.");
      }
    }
  }

  FiniteParts parts_;
};

}  // namespace steadygrad
