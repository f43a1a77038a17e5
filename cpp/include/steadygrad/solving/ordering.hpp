// Orders of elimination that keep the fill-in low. An order gives each vertex its position.
#pragma once

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "steadygrad/solving/buckets.hpp"
#include "steadygrad/solving/rates.hpp"

namespace steadygrad::solving {

/// A chain's moves with their directions forgotten: a symmetric pattern with a full diagonal.
class Graph {
 public:
  explicit Graph(const Rates& rates) {
    const int n = rates.size();
    const Buckets<int> linked(n, [&](auto add) {
      for (int state = 0; state < n; ++state) {
        add(state, state);  // Eigen's ordering takes a vertex with no diagonal entry for a dense one
        for (const auto& move : rates.from(state)) {
          add(state, move.to);
          add(move.to, state);
        }
      }
    });
    std::vector<int> mark(n, -1);
    links_.reserve(linked.between(0, n).size());
    for (int state = 0; state < n; ++state) {
      for (const int other : linked.of(state)) {
        if (std::exchange(mark[other], state) != state) links_.push_back(other);
      }
      starts_.push_back(static_cast<int>(links_.size()));
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(starts_.size()) - 1; }
  [[nodiscard]] std::size_t links() const { return links_.size(); }
  [[nodiscard]] std::span<const int> around(int vertex) const {
    return std::span(links_).subspan(starts_[vertex], starts_[vertex + 1] - starts_[vertex]);
  }

  /// Approximate minimum degree: quick, and good on anything but a large grid.
  [[nodiscard]] std::vector<int> minimum_degree() const {
    Eigen::SparseMatrix<signed char> pattern(size(), size());
    pattern.resizeNonZeros(static_cast<Eigen::Index>(links()));
    std::ranges::copy(starts_, pattern.outerIndexPtr());
    std::ranges::copy(links_, pattern.innerIndexPtr());
    std::fill_n(pattern.valuePtr(), links(), 1);
    Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, int> order;
    Eigen::internal::minimum_degree_ordering(pattern, order);  // AMDOrdering would symmetrise it again
    std::vector<int> position(size());
    for (int place = 0; place < size(); ++place) position[order.indices()[place]] = place;
    return position;
  }

 private:
  std::vector<int> starts_{0}, links_;
};

/// George's nested dissection: a level of a breadth-first search cuts a part in two, and is eliminated last.
class Dissection {
 public:
  explicit Dissection(const Graph& graph)
      : graph_(graph), position_(graph.size()), level_(graph.size()), unplaced_(graph.size()) {
    const double crowd = 10 * std::sqrt(graph.size());
    for (int vertex = 0; vertex < graph.size(); ++vertex) {
      if (static_cast<double>(graph.around(vertex).size()) > crowd) place(vertex);
    }
    for (int vertex = 0; vertex < graph.size(); ++vertex) {
      for (seeds_.push_back(vertex); !seeds_.empty();) {
        const int seed = seeds_.back();
        seeds_.pop_back();
        if (level_[seed] != kPlaced) dissect(seed);
      }
    }
  }

  [[nodiscard]] std::vector<int> positions() && { return std::move(position_); }

 private:
  static constexpr int kPlaced = std::numeric_limits<int>::max();
  static constexpr std::size_t kLeaf = 12;

  void place(int vertex) {
    position_[vertex] = --unplaced_;
    level_[vertex] = kPlaced;
  }

  /// Lists the unplaced part around `origin` by levels. Their numbers rise from search to search.
  void search(int origin) {
    const int first = ++top_;
    level_[origin] = first;
    part_.assign(1, origin);
    level_starts_.assign(1, 0);
    for (std::size_t next = 0; next < part_.size(); ++next) {
      const int vertex = part_[next];
      if (std::exchange(top_, level_[vertex]) != level_[vertex]) level_starts_.push_back(next);
      for (const int other : graph_.around(vertex)) {
        if (level_[other] >= first) continue;
        level_[other] = top_ + 1;
        part_.push_back(other);
      }
    }
    level_starts_.push_back(part_.size());
  }

  void dissect(int seed) {
    search(seed);
    if (part_.size() > kLeaf) search(part_.back());  // from a far end, the levels are many and narrow
    const std::size_t cut = part_.size() > kLeaf ? best_level() : 0;
    if (cut == 0) {
      for (const int vertex : part_) place(vertex);
      return;
    }
    const int beyond = level_[part_[level_starts_[cut + 1]]];
    for (std::size_t index = level_starts_[cut]; index < level_starts_[cut + 1]; ++index) {
      const auto around = graph_.around(part_[index]);
      if (std::ranges::none_of(around, [&](int other) { return level_[other] == beyond; })) continue;
      place(part_[index]);
      seeds_.insert(seeds_.end(), around.begin(), around.end());
    }
  }

  /// The level that is narrowest for what it separates; 0 if none leaves enough on each side.
  [[nodiscard]] std::size_t best_level() const {
    std::size_t best = 0;
    double lowest = std::numeric_limits<double>::infinity();
    for (std::size_t level = 1; level + 2 < level_starts_.size(); ++level) {
      const auto before = static_cast<double>(level_starts_[level]);
      const auto after = static_cast<double>(part_.size() - level_starts_[level + 1]);
      const double cost = (static_cast<double>(part_.size()) - before - after) / (before * after);
      if (cost >= lowest || 20 * std::min(before, after) < static_cast<double>(part_.size())) continue;
      lowest = cost;
      best = level;
    }
    return best;
  }

  const Graph& graph_;
  std::vector<int> position_, level_, part_, seeds_;
  std::vector<std::size_t> level_starts_;
  int unplaced_;
  int top_ = 0;
};

/// An order with its elimination tree, by position.
struct Order {
  /// Stops, with infinite `flops`, once the factors pass `max_entries` numbers.
  Order(const Graph& graph, std::vector<int> positions, double max_entries)
      : position(std::move(positions)), parent(graph.size(), -1), below(graph.size()) {
    std::vector<int> vertex_at(graph.size());
    for (int vertex = 0; vertex < graph.size(); ++vertex) vertex_at[position[vertex]] = vertex;
    std::vector<int> mark(graph.size(), -1);
    std::size_t filled = 0;
    for (int row = 0; row < graph.size(); ++row) {
      for (const int other : graph.around(vertex_at[row])) {
        for (int column = position[other]; column < row && mark[column] != row;
             column = parent[column], ++filled) {
          if (parent[column] < 0) parent[column] = row;
          mark[column] = row;
          ++below[column];
        }
      }
      entries = 2 * static_cast<double>(filled);
      if (entries > max_entries) return;
    }
    flops = std::accumulate(below.begin(), below.end(), 0.0,
                            [](double sum, double k) { return sum + (2 * k * k); });
  }

  std::vector<int> position, parent;
  /// How many entries a column of the factor has under its diagonal.
  std::vector<int> below;
  double entries = 0;
  double flops = std::numeric_limits<double>::infinity();
};

/// Minimum degree; or nested dissection, where that is worth trying and turns out better.
inline Order choose_order(const Rates& rates, double max_entries) {
  constexpr double kDissectionFlopsPerLink = 2000;
  const Graph graph(rates);
  Order order(graph, graph.minimum_degree(), max_entries);
  if (order.flops < kDissectionFlopsPerLink * static_cast<double>(graph.links())) return order;
  Order other(graph, Dissection(graph).positions(), std::min(max_entries, 2 * order.entries));
  return other.flops < order.flops ? std::move(other) : std::move(order);
}

}  // namespace steadygrad::solving
