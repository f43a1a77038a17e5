#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <span>
#include <utility>
#include <vector>

namespace steadygrad::solving {

/// The moves of a chain between different states. Self-loops are implied and never stored, so that no
/// calculation needs 1 - p. A rank-one restart passes through one further state, the hub.
class Rates {
 public:
  struct Move {
    int to;
    double rate;
  };

  /// `visit_row(i, add)` calls `add(j, p)` for the entries of row i. The chain's matrix is those entries
  /// plus the outer product of `leave` and `enter`, which may be empty.
  template <class VisitRow>
  Rates(int states, std::size_t entries, VisitRow visit_row, std::span<const double> leave,
        std::span<const double> enter)
      : states_(states) {
    moves_.reserve(entries + leave.size() + enter.size());
    const auto add = [&](int to, double rate) {
      if (rate <= 0 || to == size() - 1) return;
      moves_.push_back({to, rate});
      exits_.back() += rate;
    };
    for (int state = 0; state < states + (leave.empty() ? 0 : 1); ++state) {
      exits_.push_back(0);
      if (state == states) {
        for (int to = 0; to < states; ++to) add(to, enter[to]);
      } else {
        visit_row(state, add);
        if (!leave.empty()) add(states, leave[state]);
      }
      starts_.push_back(moves_.size());
    }
  }

  [[nodiscard]] int states() const { return states_; }
  /// The states and the hub, if there is one.
  [[nodiscard]] int size() const { return static_cast<int>(exits_.size()); }
  [[nodiscard]] std::size_t entries() const { return moves_.size(); }
  [[nodiscard]] std::span<const double> exits() const { return std::span(exits_).first(states_); }
  [[nodiscard]] std::span<const Move> from(int state) const {
    return std::span(moves_).subspan(starts_[state], starts_[state + 1] - starts_[state]);
  }

  /// For each state, the mass that arrives from the others in one step.
  [[nodiscard]] std::vector<double> inflow(std::span<const double> mass) const {
    std::vector<double> arrived(size());
    for (int state = 0; state < size(); ++state) {
      const double leaving = state < states_ ? mass[state] : arrived[state];
      for (const auto& [to, rate] : from(state)) arrived[to] += leaving * rate;
    }
    arrived.resize(states_);
    return arrived;
  }

  /// (P - I) values, as a sum of differences.
  [[nodiscard]] std::vector<double> drift(std::span<const double> values) const {
    std::vector<double> all(values.begin(), values.end());
    if (size() > states_) {
      all.push_back(0);
      for (const auto& [to, rate] : from(states_)) all.back() += rate * values[to];
    }
    std::vector<double> change(states_);
    for (int state = 0; state < states_; ++state) {
      double sum = 0;
      for (const auto& [to, rate] : from(state)) sum += rate * (all[to] - values[state]);
      change[state] = sum;
    }
    return change;
  }

  /// A guess at a state of high stationary probability: where a short, repeatable walk stays longest.
  [[nodiscard]] int busy_state() const {
    std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): one chain, one answer
    std::vector<double> stay(size());
    const std::size_t budget = 200 + std::min(entries(), std::size_t{4} * size());
    int state = 0;
    for (std::size_t work = 0; work < budget;) {
      const auto moves = from(state);
      if (moves.empty()) return state;
      stay[state] += static_cast<double>(work) / exits_[state];  // late visits count for more
      double left = exits_[state] * static_cast<double>(random()) / std::minstd_rand::modulus;
      std::size_t chosen = 0;
      while (chosen + 1 < moves.size() && (left -= moves[chosen].rate) > 0) ++chosen;
      state = moves[chosen].to;
      work += 1 + (chosen / 8);
    }
    return static_cast<int>(std::max_element(stay.begin(), stay.begin() + states_) - stay.begin());
  }

  /// The widest level and the depth of a breadth-first search. A level separates the graph, so its width
  /// predicts the fill-in; the depth predicts a Krylov method's iterations.
  [[nodiscard]] std::pair<int, int> width_and_depth(int origin) const {
    // The ordering sets aside states that lead nearly everywhere, so they open no short cuts here.
    const auto crowd = static_cast<std::size_t>(10 * std::sqrt(size())) + (4 * entries() / size());
    std::vector<bool> seen(size());
    std::vector<int> level{origin};
    std::vector<int> next;
    seen[origin] = true;
    int width = 0;
    int depth = 0;
    for (; !level.empty(); ++depth, level.swap(next), next.clear()) {
      width = std::max(width, static_cast<int>(level.size()));
      for (const int state : level) {
        for (const auto& move : from(state)) {
          if (seen[move.to] || move.to == states_ || from(move.to).size() > crowd) continue;
          seen[move.to] = true;
          next.push_back(move.to);
        }
      }
    }
    return {width, depth};
  }

 private:
  int states_;
  std::vector<std::size_t> starts_{0};
  std::vector<Move> moves_;
  std::vector<double> exits_;
};

}  // namespace steadygrad::solving
