// The dense blocks ("fronts") in which elimination happens. Only the pattern counts.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "steadygrad/solving/ordering.hpp"

namespace steadygrad::solving {

/// Consecutive positions that are eliminated together.
struct Front {
  int first = 0, pivots = 0;
  /// The pivots and then, in order, the later positions that they touch.
  std::vector<int> members;
  /// The fronts whose remainders are added into this one, as a linked list.
  int child = -1, sibling = -1;
};

class Fronts {
 public:
  struct Entry {
    int from, to;
    double rate;
  };

  /// Stops with infinite `flops()` if the factors would hold more than `max_entries` numbers.
  Fronts(const Rates& rates, double max_entries) : states_(rates.states()), position_(rates.size()) {
    const int n = rates.size();
    if (n <= 48 || (static_cast<double>(rates.entries()) > 0.15 * n * n && 1.0 * n * n <= max_entries)) {
      std::iota(position_.begin(), position_.end(), 0);
      fronts_.push_back({.first = 0, .pivots = n, .members = position_});
      flops_ = 2 * std::pow(n, 3) / 3;
      sort_entries(rates);
      return;
    }
    Order order = choose_order(rates, max_entries);
    flops_ = order.flops;
    if (std::isinf(flops_)) return;
    position_ = std::move(order.position);
    sort_entries(rates);
    list_members(group_pivots(order.parent, order.below), order.below);
  }

  [[nodiscard]] int states() const { return states_; }
  [[nodiscard]] int size() const { return static_cast<int>(position_.size()); }
  [[nodiscard]] double flops() const { return flops_; }
  [[nodiscard]] const std::vector<int>& positions() const { return position_; }
  [[nodiscard]] const std::vector<Front>& all() const { return fronts_; }
  /// The moves, by position, that first matter in this front.
  [[nodiscard]] std::span<const Entry> entries(const Front& front) const {
    return entries_.between(front.first, front.first + front.pivots);
  }

 private:
  void sort_entries(const Rates& rates) {
    entries_ = Buckets<Entry>(size(), [&](auto add) {
      for (int state = 0; state < size(); ++state) {
        for (const auto& [to, rate] : rates.from(state)) {
          add(std::min(position_[state], position_[to]), Entry{position_[state], position_[to], rate});
        }
      }
    });
  }

  /// Cuts the elimination tree's paths into fronts, and returns the front of each position.
  std::vector<int> group_pivots(const std::vector<int>& parent, const std::vector<int>& below) {
    std::vector<int> front_of(size());
    double zeros = 0;
    for (int place = 0; place < size(); ++place) {
      // A few stored zeros buy larger, faster blocks.
      bool joins = place > 0 && parent[place - 1] == place;
      if (joins) {
        const double pivots = fronts_.back().pivots;
        zeros += pivots * (below[place] + 1 - below[place - 1]);
        joins = zeros <= 12 + (0.08 * pivots * (pivots / 2 + below[place]));
      }
      if (!joins) {
        fronts_.emplace_back().first = place;
        zeros = 0;
      }
      ++fronts_.back().pivots;
      front_of[place] = static_cast<int>(fronts_.size()) - 1;
    }
    return front_of;
  }

  void list_members(const std::vector<int>& front_of, const std::vector<int>& below) {
    std::vector<int> mark(size(), -1);
    for (Front& front : fronts_) {
      const int index = front_of[front.first];
      const int last = front.first + front.pivots - 1;
      auto& members = front.members;
      members.reserve(front.pivots + below[last]);
      for (int place = front.first; place <= last; ++place) members.push_back(place);
      const auto add = [&](int place) {
        if (place > last && std::exchange(mark[place], index) != index) members.push_back(place);
      };
      for (const Entry& entry : entries(front)) add(std::max(entry.from, entry.to));
      for (int child = front.child; child >= 0; child = fronts_[child].sibling) {
        std::ranges::for_each(fronts_[child].members, add);
      }
      std::sort(members.begin() + front.pivots, members.end());
      if (below[last] == 0) continue;
      front.sibling = std::exchange(fronts_[front_of[members[front.pivots]]].child, index);
    }
  }

  int states_;
  double flops_ = 0;
  std::vector<int> position_;
  Buckets<Entry> entries_;
  std::vector<Front> fronts_;
};

}  // namespace steadygrad::solving
