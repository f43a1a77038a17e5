#pragma once

#include "steadygrad/simulators/environment.hpp"
#include "steadygrad/simulators/noise.hpp"

namespace steadygrad {

/// A disc that is pushed towards a target in a walled square. Its state is the position, the velocity and
/// the target, and privately the decisions since they were drawn. Bit k of the action pushes along axis k.
class Puck final : public Environment {
 public:
  explicit Puck(double force = 5, double drag = 0.005, double restitution = 0.9, double period = 300)
      : force_(force), drag_(drag), restitution_(restitution), period_(period) {}

  [[nodiscard]] EnvironmentShape shape() const override {
    return {.observation_size = 6, .actions = 4, .state_size = 6, .private_size = 1};
  }

  void start(const Lanes& lanes, Random& random) const override {
    for (std::size_t i = 0; i < lanes.count; ++i) redraw(lanes, i, random);
    observe(lanes);
  }

  void step(const Lanes& lanes, Random& random) const override {
    const auto row = [&](std::size_t k) { return lanes.state + (k * lanes.stride); };
    for (int tick = 0; tick < kTicks; ++tick) {
      packets::each(lanes.count, [&](std::size_t i) {
        const double vx = row(2)[i];
        const double vy = row(3)[i];
        const double kept = 1 - (kTick * drag_ * std::sqrt((vx * vx) + (vy * vy)));
        const double up = lanes.actions[i] >= 2 ? 1 : 0;
        const double right = lanes.actions[i] - (2 * up);
        move(row(0)[i], row(2)[i], kept, right);
        move(row(1)[i], row(3)[i], kept, up);
      });
    }
    packets::each(lanes.count, [&](std::size_t i) {
      const double dx = row(4)[i] - row(0)[i];
      const double dy = row(5)[i] - row(1)[i];
      lanes.rewards[i] = -std::sqrt((dx * dx) + (dy * dy));
    });
    for (std::size_t i = 0; i < lanes.count; ++i) {
      if (++row(6)[i] >= period_) redraw(lanes, i, random);
    }
    observe(lanes);
  }

 private:
  static constexpr int kTicks = 10;
  static constexpr double kTick = 0.01, kLow = 1, kHigh = 99, kMiddle = 50, kSpeed = 10;

  void move(double& place, double& speed, double kept, double forwards) const {
    const double pushed = (kept * speed) + (kTick * force_ * ((2 * forwards) - 1));
    const double free = place + (kTick * pushed);
    const double above = free > kLow ? free : kLow;
    const double wall = above < kHigh ? above : kHigh;
    const double bounce = -restitution_;
    place = wall + (bounce * (free - wall));
    speed = pushed * (free == wall ? 1 : bounce);
  }

  static void redraw(const Lanes& lanes, std::size_t i, Random& random) {
    for (std::size_t k = 0; k < 6; ++k) {
      const double u = uniform(random);
      lanes.state[(k * lanes.stride) + i] = k / 2 == 1 ? kSpeed * ((2 * u) - 1) : kLow + ((kHigh - kLow) * u);
    }
    lanes.state[(6 * lanes.stride) + i] = 0;
  }

  static void observe(const Lanes& lanes) {
    const std::size_t pair = 2 * lanes.stride;
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const double* const state = lanes.state + (axis * lanes.stride);
      double* const seen = lanes.observations + (axis * lanes.stride);
      packets::each(lanes.count, [&](std::size_t i) {
        seen[i] = (state[i] - kMiddle) * (1 / kMiddle);
        seen[pair + i] = state[pair + i] * (0.5 / kSpeed);
        seen[(2 * pair) + i] = (state[(2 * pair) + i] - state[i]) * (1 / kMiddle);
      });
    }
  }

  double force_, drag_, restitution_, period_;
};

}  // namespace steadygrad
