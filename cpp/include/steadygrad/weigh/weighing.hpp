// The second stage gives each step a weight: the discounted sum of what follows it. Several such sums,
// called channels, can run side by side in one vector register.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "steadygrad/core/error.hpp"
#include "steadygrad/sample/tape.hpp"

namespace steadygrad {

/// What a channel adds up.
enum class Signal : std::uint8_t { kReward, kDuration, kVisit };

struct Channel {
  Signal signal = Signal::kReward;
  double beta = 0;

  void members(auto& visit) { visit(signal, beta); }
};

struct Weighing {
  static constexpr std::array<std::size_t, 6> kWidths{1, 2, 4, 8, 16, 24};

  /// For networks, which work in single precision.
  static constexpr double kNegligibleInFloat = 1e-7;

  std::vector<Channel> channels;
  /// Take the average reward of earlier steps off each reward. It cannot depend on the steps that it is
  /// applied to, so it adds no bias.
  bool baseline = true;
  /// Section 6.1: the lags count 1, 1, beta, beta^2, ... in place of 1, beta, beta^2, ...
  bool control_rewards = false;
  /// Measure the variance at each time scale. Its probes take this many neighbouring cells, the actions of
  /// one observation, as alike.
  bool spectrum = false;
  std::uint32_t cells_alike = 1;
  /// It looks at one step in this many, on average, which is cheaper and shows only a long memory.
  std::uint32_t stride = 1;
  /// A reward no longer counts towards a step once its discount is below this.
  double negligible = 1e-14;

  /// The channels, padded to a size that has a kernel.
  [[nodiscard]] std::size_t width() const { return *std::ranges::lower_bound(kWidths, channels.size()); }

  /// How many later steps count towards a step's weight.
  [[nodiscard]] double reach() const {
    const double beta = std::ranges::max(channels, {}, &Channel::beta).beta;
    return std::ceil(std::log(negligible) / std::log(beta)) + (control_rewards ? 1 : 0);
  }

  void check() const {
    if (channels.empty() || channels.size() > kWidths.back())
      refuse("Give 1 to ", kWidths.back(), " channels.");
    for (const Channel& channel : channels) {
      if (!(channel.beta >= 0 && channel.beta < 1)) refuse("beta must be at least 0 and below 1.");
    }
  }

  void members(auto& visit) {
    visit(channels, baseline, control_rewards, spectrum, cells_alike, stride, negligible);
  }
};

/// There are two exact ways across the end of a block: hold steps back until the rewards still to come no
/// longer count, or keep the paper's trace for each lane. Returns how many steps to hold back, or
/// `kKeepTrace` where the trace is cheaper.
inline constexpr std::size_t kKeepTrace = ~std::size_t{0};

inline std::size_t steps_to_hold(const Weighing& weighing, const StepShape& shape, std::uint64_t length) {
  // A trace would meet a baseline that its own steps helped to set, a bias that shows in short runs.
  const double reach = std::min(weighing.reach(), static_cast<double>(length));
  if (length <= 1U << 14U) return static_cast<std::size_t>(reach);
  if (shape.record == 0) {
    const bool hold = reach <= std::max(2048.0, static_cast<double>(shape.size * weighing.width()));
    return hold ? static_cast<std::size_t>(reach) : kKeepTrace;
  }
  constexpr double kMostHeld = 0x1p26;
  if (reach * static_cast<double>(shape.record) > kMostHeld) {
    refuse("This beta is too close to 1 for a network: it would hold back ", reach,
           " steps, and the limit is ", kMostHeld / static_cast<double>(shape.record),
           ". Give a smaller beta, or none.");
  }
  return static_cast<std::size_t>(reach);
}

}  // namespace steadygrad
