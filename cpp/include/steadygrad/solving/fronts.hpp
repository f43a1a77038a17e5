// The order of elimination, and the dense blocks ("fronts") in which it happens. Only the pattern counts.
#pragma once

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "steadygrad/solving/rates.hpp"

namespace steadygrad::solving {

/// Lists of items, one for each key, filled by a counting sort.
template <class Item>
class Buckets {
 public:
  Buckets() = default;

  /// `visit(add)` calls `add(key, item)` for every item, and is run twice.
  template <class Visit>
  Buckets(int keys, Visit visit) : starts_(keys + 2) {
    visit([&](int key, const Item&) { ++starts_[key + 2]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    items_.resize(starts_.back());
    visit([&](int key, const Item& item) { items_[starts_[key + 1]++] = item; });
  }

  /// The items of the keys from `first` up to, but without, `last`.
  [[nodiscard]] std::span<const Item> between(int first, int last) const {
    return std::span(items_).subspan(starts_[first], starts_[last] - starts_[first]);
  }

 private:
  std::vector<std::size_t> starts_;
  std::vector<Item> items_;
};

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
    const bool dense = n <= 48 || static_cast<double>(rates.entries()) > 0.15 * n * n;
    std::iota(position_.begin(), position_.end(), 0);
    if (!dense) order_by_minimum_degree(rates);
    entries_ = {n, [&](auto add) {
                  each_entry(rates, [&](const Entry& entry) { add(std::min(entry.from, entry.to), entry); });
                }};
    if (dense && 1.0 * n * n <= max_entries) {
      fronts_.push_back({.first = 0, .pivots = n, .members = position_});
    } else if (!group_pivots(rates, max_entries)) {
      flops_ = std::numeric_limits<double>::infinity();
    }
    for (const Front& front : fronts_) {
      const auto side = static_cast<double>(front.members.size());
      flops_ += 2 * (std::pow(side, 3) - std::pow(side - front.pivots, 3)) / 3;
    }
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
  template <class Use>
  void each_entry(const Rates& rates, Use use) const {
    for (int state = 0; state < size(); ++state) {
      for (const auto& [to, rate] : rates.from(state)) use(Entry{position_[state], position_[to], rate});
    }
  }

  void order_by_minimum_degree(const Rates& rates) {
    std::vector<Eigen::Triplet<float>> links;
    links.reserve(rates.entries() + size());
    // Eigen's ordering takes a state with no diagonal entry for a dense one.
    for (int state = 0; state < size(); ++state) links.emplace_back(state, state, 1);
    each_entry(rates, [&](const Entry& entry) { links.emplace_back(entry.to, entry.from, 1); });
    Eigen::SparseMatrix<float> pattern(size(), size());
    pattern.setFromTriplets(links.begin(), links.end());
    Eigen::AMDOrdering<int>::PermutationType order;
    Eigen::AMDOrdering<int>()(pattern, order);
    for (int place = 0; place < size(); ++place) position_[order.indices()[place]] = place;
  }

  /// Finds the elimination tree and its column counts, and cuts the tree's paths into fronts.
  bool group_pivots(const Rates& rates, double max_entries) {
    const Buckets<int> earlier(size(), [&](auto add) {
      each_entry(rates, [&](const Entry& e) { add(std::max(e.from, e.to), std::min(e.from, e.to)); });
    });
    std::vector<int> parent(size(), -1);
    std::vector<int> below(size());
    std::vector<int> mark(size(), -1);
    std::size_t filled = 0;
    for (int row = 0; row < size(); ++row) {
      mark[row] = row;
      for (int column : earlier.between(row, row + 1)) {
        for (; mark[column] != row; column = parent[column], ++filled) {
          if (parent[column] < 0) parent[column] = row;
          mark[column] = row;
          ++below[column];
        }
      }
      if (2 * static_cast<double>(filled) > max_entries) return false;
    }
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
    list_members(front_of, below);
    return true;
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
