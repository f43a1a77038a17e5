#pragma once

#include <algorithm>
#include <cstdint>

#include "steadygrad/weigh/weighing.hpp"

namespace steadygrad {

/// The sums over a stretch of steps. Error bars come from the spread between batches.
struct Batch {
  /// Score times weight, row-major (cell or parameter, channel), with `Weighing::width()` columns.
  Table<double> sums;
  std::uint64_t steps = 0;
  double duration = 0;
  /// What was taken off the rewards, per unit of duration, and the total reward that was left.
  double baseline = 0;
  double excess = 0;

  /// Moves to another baseline. So do the reward channels that are followed by a duration channel; in the
  /// others the old baseline stays, which changes no mean.
  void rebase(double level, const Weighing& weighing) {
    const double shift = baseline - level;
    const std::size_t width = weighing.width();
    for (std::size_t c = 1; c < weighing.channels.size(); ++c) {
      if (weighing.channels[c].signal != Signal::kDuration) continue;
      for (std::size_t k = c; k < sums.size(); k += width) sums[k - 1] += shift * sums[k];
    }
    excess += shift * duration;
    baseline = level;
  }

  void absorb(const Batch& other, const Weighing& weighing) {
    rebase(other.baseline, weighing);
    std::ranges::transform(sums, other.sums, sums.begin(), std::plus{});
    steps += other.steps;
    duration += other.duration;
    excess += other.excess;
  }

  void members(auto& visit) { visit(sums, steps, duration, baseline, excess); }
};

}  // namespace steadygrad
