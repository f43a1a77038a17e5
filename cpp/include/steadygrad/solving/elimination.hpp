// Sparse elimination of a chain's states with no subtraction (Grassmann, Taksar and Heyman), front by front.
// Each pivot is the sum of its row, so every factor is right to a few roundings however stiff the chain is.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "steadygrad/solving/fronts.hpp"

namespace steadygrad::solving {

/// Factors a chain that is stopped on reaching the state `root` or, with no root (-1), with probability
/// 1 - beta at each step. The last column of a front holds the rates of stopping.
class Elimination {
 public:
  /// `poll` is called every few milliseconds, and may throw.
  Elimination(std::shared_ptr<const Fronts> fronts, int root, double beta, const std::function<void()>& poll)
      : fronts_(std::move(fronts)),
        root_(root < 0 ? -1 : fronts_->positions()[root]),
        pivots_(fronts_->size()),
        from_root_(fronts_->size()) {
    std::size_t total = 0;
    for (const Front& front : fronts_->all()) {
      offsets_.push_back(total);
      total += front.pivots * ((2 * front.members.size()) + 1 - front.pivots);
    }
    factors_.resize(static_cast<Eigen::Index>(total));
    factor(beta, poll);
  }

  [[nodiscard]] int states() const { return fronts_->states(); }

  /// A state that, to the range of a double, never reaches the root; or -1. If there is one, nothing solves.
  [[nodiscard]] int trap() const {
    const auto& positions = fronts_->positions();
    return trap_ < 0 ? -1 : static_cast<int>(std::ranges::find(positions, trap_) - positions.begin());
  }

  /// The stationary distribution divided by the root's probability.
  [[nodiscard]] std::vector<double> visits() const {
    std::vector<double> mass = spread(from_root_);
    mass[root_] = 1;
    return by_state(mass);
  }

  /// The expected visits to each state, until the chain stops, of a mass that starts as `source`.
  [[nodiscard]] std::vector<double> visits(std::span<const double> source) const {
    return by_state(spread(by_position(source)));
  }

  /// The expected sum of rewards until the chain stops, as a rounded value and what rounding left out.
  /// Weakly coupled groups of states differ hugely in value; the second part keeps the differences within
  /// them.
  [[nodiscard]] std::pair<std::vector<double>, std::vector<double>> sums(
      std::span<const double> rewards) const {
    std::vector<double> high = by_position(rewards);
    std::vector<double> low(high.size());
    for (const Front& front : fronts_->all()) {
      const auto upper = pivot_rows(front);
      const auto lower = pivot_columns(front);
      Eigen::Map<Eigen::RowVectorXd> own(&high[front.first], front.pivots);
      for (int p = 0; p < front.pivots; ++p) {
        own[p] = (own[p] + upper.row(p).head(p).dot(own.head(p))) / pivots_[front.first + p];
      }
      for (int i = 0; i < lower.rows(); ++i) high[front.members[front.pivots + i]] += lower.row(i).dot(own);
    }
    Eigen::Array<double, Eigen::Dynamic, 2> known;
    for (std::size_t left = fronts_->all().size(); left > 0; --left) {
      const Front& front = fronts_->all()[left - 1];
      const auto upper = pivot_rows(front);
      const int m = side(front);
      if (known.rows() <= m) known.resize(m + 1, 2);
      for (int j = front.pivots; j < m; ++j) known.row(j) << high[front.members[j]], low[front.members[j]];
      known.row(m).setZero();
      for (int p = front.pivots - 1; p >= 0; --p) {
        // Work relative to the likeliest successor, which lies in the same group.
        const auto chances = upper.row(p).tail(m - p).transpose().array();
        const auto later = known.middleRows(p + 1, m - p);
        Eigen::Index likeliest = 0;
        chances.maxCoeff(&likeliest);
        const double base = later(likeliest, 0);
        const double step = high[front.first + p] + (chances * ((later.col(0) - base) + later.col(1))).sum();
        const double sum = base + step;
        const double taken = sum - base;
        known(p, 0) = high[front.first + p] = sum;
        known(p, 1) = low[front.first + p] = (base - (sum - taken)) + (step - taken);
      }
    }
    return {by_state(high), by_state(low)};
  }

 private:
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Block = Eigen::Map<Matrix>;
  static constexpr int kPanel = 32;
  static constexpr double kSmallestPivot = 1e-305;
  static constexpr double kFlopsBetweenPolls = 1e8;

  static int side(const Front& front) { return static_cast<int>(front.members.size()); }

  static void add_multiple(double* __restrict to, double factor, const double* __restrict from, int count) {
    for (int j = 0; j < count; ++j) to[j] += factor * from[j];
  }

  [[nodiscard]] Eigen::Map<const Matrix> pivot_rows(const Front& front) const {
    return {factors_.data() + offsets_[&front - fronts_->all().data()], front.pivots, side(front) + 1};
  }

  [[nodiscard]] Eigen::Map<const Matrix> pivot_columns(const Front& front) const {
    const auto upper = pivot_rows(front);
    return {upper.data() + upper.size(), side(front) - front.pivots, front.pivots};
  }

  [[nodiscard]] std::vector<double> by_state(const std::vector<double>& placed) const {
    std::vector<double> result(fronts_->states());
    for (int state = 0; state < fronts_->states(); ++state)
      result[state] = placed[fronts_->positions()[state]];
    return result;
  }

  /// With nothing at the root, where the chain has already stopped.
  [[nodiscard]] std::vector<double> by_position(std::span<const double> of_states) const {
    std::vector<double> result(fronts_->size());
    for (int state = 0; state < states(); ++state) result[fronts_->positions()[state]] = of_states[state];
    if (root_ >= 0) result[root_] = 0;
    return result;
  }

  [[nodiscard]] std::vector<double> spread(std::vector<double> mass) const {
    for (const Front& front : fronts_->all()) {
      const auto upper = pivot_rows(front);
      for (int p = 0; p < front.pivots; ++p) {
        const double passed = mass[front.first + p];
        for (int j = p + 1; passed != 0 && j < side(front); ++j)
          mass[front.members[j]] += passed * upper(p, j);
      }
    }
    for (std::size_t left = fronts_->all().size(); left > 0; --left) {
      const Front& front = fronts_->all()[left - 1];
      const auto upper = pivot_rows(front);
      const auto lower = pivot_columns(front);
      double* own = &mass[front.first];
      for (int i = 0; i < lower.rows(); ++i) {
        add_multiple(own, mass[front.members[front.pivots + i]], lower.row(i).data(), front.pivots);
      }
      for (int p = front.pivots - 1; p >= 0; --p) {
        own[p] /= pivots_[front.first + p];
        add_multiple(own, own[p], upper.row(p).data(), p);
      }
    }
    return mass;
  }

  void factor(double beta, const std::function<void()>& poll) {
    const auto& all = fronts_->all();
    std::vector<Matrix> remainders(all.size());
    std::vector<int> local(fronts_->size());
    std::vector<int> columns;
    // Eigen's order of summing follows the address, so the same bits need the same alignment.
    std::vector<double, Eigen::aligned_allocator<double>> space;
    for (std::size_t index = 0; index < all.size(); ++index) {
      const Front& front = all[index];
      const int m = side(front);
      const int rest = m - front.pivots;
      space.assign(std::size_t{1} * m * (m + 1), 0);
      Block block(space.data(), m, m + 1);
      for (int j = 0; j < m; ++j) local[front.members[j]] = j;
      add_moves(block, front, local, beta);
      for (int child = front.child; child >= 0; child = all[child].sibling) {
        columns.clear();
        for (const int place : std::span(all[child].members).subspan(all[child].pivots))
          columns.push_back(local[place]);
        columns.push_back(m);
        const Matrix remainder = std::move(remainders[child]);
        for (int i = 0; i < remainder.rows(); ++i) {
          double* row = block.row(columns[i]).data();
          for (int j = 0; j < remainder.cols(); ++j) row[columns[j]] += remainder(i, j);
        }
      }
      for (int first = 0; first < front.pivots; first += kPanel) {
        if (!eliminate(block, front, first, std::min(first + kPanel, front.pivots))) return;
        unpolled_ += 2.0 * kPanel * m * m;
        if (unpolled_ < kFlopsBetweenPolls) continue;
        unpolled_ = 0;
        poll();
      }
      Block upper(factors_.data() + offsets_[index], front.pivots, m + 1);
      upper = block.topRows(front.pivots);
      Block(upper.data() + upper.size(), rest, front.pivots) = block.bottomLeftCorner(rest, front.pivots);
      remainders[index] = block.bottomRightCorner(rest, rest + 1);
    }
  }

  void add_moves(Block& block, const Front& front, const std::vector<int>& local, double beta) {
    const int stop = side(front);
    const int hub = fronts_->size() > fronts_->states() ? fronts_->positions().back() : -1;
    for (int p = 0; p < front.pivots; ++p) {
      if (front.first + p != hub) block(p, stop) = front.first + p == root_ ? 1 : 1 - beta;
    }
    for (const auto& [from, to, rate] : fronts_->entries(front)) {
      if (from == root_) {
        from_root_[to] += rate;
      } else {
        block(local[from], to == root_ ? stop : local[to]) += beta * rate;
      }
    }
  }

  /// Eliminates the pivots from `first` up to `last`. Their rows become the chances of where each leads next.
  bool eliminate(Block& block, const Front& front, int first, int last) {
    const int m = side(front);
    const auto bypass = [&](int row, int pivots_end, int columns_end) {
      for (int p = first; p < pivots_end; ++p) {
        const double rate = block(row, p);
        if (rate > 0) add_multiple(&block(row, p + 1), rate, &block(p, p + 1), columns_end - p - 1);
      }
    };
    for (int p = first; p < last; ++p) {
      bypass(p, p, m + 1);
      auto onward = block.row(p).tail(m - p);
      const double pivot = pivots_[front.first + p] = onward.sum();
      if (pivot < kSmallestPivot) {
        trap_ = front.first + p;
        return false;
      }
      onward *= 1 / pivot;
    }
    const int rest = m - last;
    const bool large = last - first >= 4 && rest >= 16;
    for (int row = last; row < m; ++row) bypass(row, last, large ? last : m + 1);
    if (large) {
      block.bottomRightCorner(rest, rest + 1).noalias() +=
          block.block(last, first, rest, last - first) * block.block(first, last, last - first, rest + 1);
    }
    return true;
  }

  std::shared_ptr<const Fronts> fronts_;
  int root_;
  int trap_ = -1;
  double unpolled_ = 0;
  std::vector<double> pivots_, from_root_;
  std::vector<std::size_t> offsets_;
  Eigen::VectorXd factors_;
};

}  // namespace steadygrad::solving
