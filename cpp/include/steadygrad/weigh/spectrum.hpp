#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace steadygrad {

/// How much some signals vary at each time scale: their Haar wavelet energies. Level j sums the squared
/// differences between neighbouring runs of 2^j steps. Per step, they level off past the signal's memory.
struct Spectrum {
  /// The reward, and three probes of the state.
  static constexpr std::size_t kSignals = 4;
  static constexpr std::size_t kLevels = 64;
  using Signals = Eigen::Array<double, kSignals, 1>;

  /// By level and signal; and the number of differences at each level.
  std::vector<double> energies, counts;
  /// Of each lane: the steps taken, and those to pass over before the next.
  std::uint64_t steps = 0, skip = 0;
  /// By level, lane and signal: the sum of a run that waits for its neighbour.
  std::vector<double> waiting;

  /// Takes whole steps, by time, lane and signal, and uses `values` as scratch.
  void add(std::span<double> values, std::size_t lanes) {
    const std::size_t row = lanes * kSignals;
    energies.resize(kLevels * kSignals);
    counts.resize(kLevels);
    waiting.resize(kLevels * row);
    std::size_t runs = values.size() / row;
    const std::uint64_t before = std::exchange(steps, steps + runs);
    for (std::size_t level = 0; runs > 0; ++level) {
      double* const held = &waiting[level * row];
      std::size_t read = 0;
      std::size_t written = 0;
      Signals energy = Signals::Zero();
      const auto join = [&](const double* first, const double* second) {
        double* const sums = &values[row * written++];
        for (std::size_t k = 0; k < row; k += kSignals) {
          const Signals a = Signals::Map(first + k);
          const Signals b = Signals::Map(second + k);
          energy += (a - b).square();
          Signals::Map(sums + k) = a + b;
        }
      };
      if (((before >> level) & 1U) != 0) join(held, &values[row * read++]);
      for (; read + 1 < runs; read += 2) join(&values[row * read], &values[row * (read + 1)]);
      if (read < runs) std::copy_n(&values[row * read], row, held);
      Signals::Map(&energies[level * kSignals]) += energy;
      counts[level] += static_cast<double>(written * lanes);
      runs = written;
    }
  }

  /// Pools the measurements of an independent chain.
  void absorb(const Spectrum& other) {
    energies.resize(kLevels * kSignals);
    counts.resize(kLevels);
    std::ranges::transform(other.energies, energies, energies.begin(), std::plus{});
    std::ranges::transform(other.counts, counts, counts.begin(), std::plus{});
  }

  /// The most that any signal's variance per step grows over the longest time scales: from runs of about a
  /// 256th of the whole to those of a 16th and more. It is near 1 if the steps far outlast the memory.
  [[nodiscard]] double last_rise() const {
    constexpr double kFewestPairs = 15;
    constexpr std::size_t kLevelsApart = 4;
    const auto per_step = [&](std::size_t level) -> Signals {
      return Signals::Map(&energies[level * kSignals]) / static_cast<double>(std::uint64_t{1} << level);
    };
    Signals coarse = Signals::Zero();
    double pairs = 0;
    std::size_t level = counts.size();
    while (pairs < kFewestPairs && level > 1) {
      coarse += per_step(--level);
      pairs += counts[level];
    }
    if (pairs < kFewestPairs) return 1;
    level -= std::min(level, kLevelsApart);
    const Signals fine = per_step(level) / counts[level];
    return (fine > 0).select(coarse / pairs / fine, 1).maxCoeff();
  }

  void members(auto& visit) { visit(energies, counts, steps, skip, waiting); }
};

}  // namespace steadygrad
