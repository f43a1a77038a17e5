#pragma once

#include "steadygrad/simulators/environment.hpp"
#include "steadygrad/simulators/noise.hpp"

namespace steadygrad {

/// Gymnasium's CartPole-v1 as a continuing task: -1 on a fall, and then a restart.
class CartPole final : public Environment {
 public:
  explicit CartPole(double force = 10, double half_length = 0.5, double gravity = 9.8)
      : force_(force), half_length_(half_length), gravity_(gravity) {}

  [[nodiscard]] EnvironmentShape shape() const override { return {.observation_size = 4, .actions = 2}; }

  void start(const Lanes& lanes, Random& random) const override {
    for (std::size_t i = 0; i < lanes.count; ++i) restart(lanes, i, random);
  }

  void step(const Lanes& lanes, Random& random) const override {
    double* const place = lanes.observations;
    double* const speed = place + lanes.stride;
    double* const angle = speed + lanes.stride;
    double* const spin = angle + lanes.stride;
    const double leverage = kPoleShare * half_length_;
    const double push = force_ / kMass;
    // Members are copied: the compiler must assume that the stores could change them.
    packets::each(lanes.count, [&, gravity = gravity_, length = half_length_](std::size_t i) {
      // Taylor's series are exact to rounding at the angles of a pole that has not fallen.
      const double s = angle[i] * angle[i];
      const double sin =
          angle[i] * series(s, 1, -1 / 6.0, 1 / 120.0, -1 / 5040.0, 1 / 362880.0, -1 / 39916800.0);
      const double cos = series(s, 1, -1 / 2.0, 1 / 24.0, -1 / 720.0, 1 / 40320.0, -1 / 3628800.0);
      const double pull = (push * ((2 * lanes.actions[i]) - 1)) + (leverage * spin[i] * spin[i] * sin);
      const double swing =
          ((gravity * sin) - (cos * pull)) / (length * ((4 / 3.0) - (kPoleShare * cos * cos)));
      place[i] += kTick * speed[i];
      speed[i] += kTick * (pull - (leverage * swing * cos));
      angle[i] += kTick * spin[i];
      spin[i] += kTick * swing;
      const double beyond = std::max(std::abs(place[i]) - kTrack, std::abs(angle[i]) - kFallen);
      lanes.rewards[i] = beyond > 0 ? -1.0 : 0.0;
    });
    // Falls are too irregular for a branch on each lane.
    for (std::size_t first = 0; first < lanes.count; first += 64) {
      std::uint64_t fallen = 0;
      for (std::uint64_t k = 0, end = std::min<std::size_t>(64, lanes.count - first); k < end; ++k) {
        fallen |= (std::bit_cast<std::uint64_t>(lanes.rewards[first + k]) >> 63U) << k;
      }
      for (; fallen != 0; fallen &= fallen - 1) restart(lanes, first + std::countr_zero(fallen), random);
    }
  }

 private:
  static constexpr double kMass = 1.1, kPoleShare = 0.1 / kMass, kTick = 0.02;
  static constexpr double kTrack = 2.4, kFallen = 12 * std::numbers::pi / 180;

  static double series(double /*x*/) { return 0; }
  static double series(double x, double first, auto... rest) { return first + (x * series(x, rest...)); }

  static void restart(const Lanes& lanes, std::size_t i, Random& random) {
    for (std::size_t k = 0; k < 4; ++k)
      lanes.observations[(k * lanes.stride) + i] = (0.1 * uniform(random)) - 0.05;
  }

  double force_, half_length_, gravity_;
};

}  // namespace steadygrad
