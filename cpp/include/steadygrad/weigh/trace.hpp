#pragma once

#include <algorithm>
#include <span>

#include "steadygrad/weigh/kernel.hpp"

namespace steadygrad {

/// Adds `weight` times a step's whole score to sums laid out like `Batch::sums`.
template <class Vector>
void add_score(const Tape& tape, std::size_t step, const Vector& weight, double* sums) {
  const double* const score = &tape.scores[step * tape.shape.size];
  for (std::size_t k = 0; k < tape.shape.size; ++k)
    Vector::Map(sums + (k * weight.size())) += score[k] * weight;
}

/// Subnormal numbers are slow, and these no longer count.
auto flushed(const auto& values) { return (values.abs() < 1e-100).select(0.0, values); }

/// The paper's z, for each lane and channel. It stands for all the steps before the current block, and is
/// empty where steps are held back instead.
class Trace {
 public:
  Trace() = default;
  Trace(std::size_t lanes, std::size_t size) : size_(size), values_(lanes * size) {}

  [[nodiscard]] std::span<const double> values() const { return values_; }
  void reset() { std::ranges::fill(values_, 0.0); }

  /// Gives a lane's earlier steps their `share` of this block's rewards.
  template <class Vector>
  void pay(std::size_t lane, const Vector& share, double* sums) {
    if (!values_.empty()) columns<Vector>(sums) += columns<Vector>(of(lane)).colwise() * share;
  }

  /// z = beta z + score, for the oldest `steps` steps at once.
  template <class Vector>
  void extend(const Vector& decay, const Tape& tape, std::size_t steps) {
    if (values_.empty()) return;
    const Vector fade = flushed(Vector(decay.pow(static_cast<double>(steps))));
    for (std::size_t lane = 0; lane < tape.lanes; ++lane) columns<Vector>(of(lane)).colwise() *= fade;
    auto all = Eigen::ArrayXd::Map(values_.data(), static_cast<Eigen::Index>(values_.size()));
    all = flushed(all);
    Vector power = Vector::Ones();
    for (std::size_t t = steps; t-- > 0; power *= decay) {
      if (t % 8 == 0) power = flushed(power);
      for (std::size_t lane = 0, step = t * tape.lanes; lane < tape.lanes; ++lane, ++step) {
        const auto add = [&](std::size_t cell) { Vector::Map(of(lane) + (cell * power.size())) += power; };
        if (tape.shape.cells >= 1) add(tape.cells[step]);
        if (tape.shape.cells == 2) add(tape.second_cells[step]);
        if (tape.shape.scores) add_score(tape, step, power, of(lane));
      }
    }
  }

  void members(auto& visit) { visit(size_, values_); }

 private:
  double* of(std::size_t lane) { return &values_[lane * size_]; }

  /// One lane's worth of numbers, as a column for each cell or parameter.
  template <class Vector>
  [[nodiscard]] auto columns(double* data) const {
    constexpr int kWidth = Vector::RowsAtCompileTime;
    return Eigen::Array<double, kWidth, Eigen::Dynamic>::Map(data, kWidth,
                                                             static_cast<Eigen::Index>(size_ / kWidth));
  }

  std::size_t size_ = 0;
  Table<double> values_;
};

}  // namespace steadygrad
