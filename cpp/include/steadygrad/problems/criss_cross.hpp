#pragma once

#include "steadygrad/simulators/environment.hpp"
#include "steadygrad/simulators/noise.hpp"

namespace steadygrad {

/// The criss-cross network, uniformised. The state counts the jobs of classes 1, 2 and 3, and the policy sees
/// their square roots. Action 0 has the first server work on class 1, and action 1 on class 3.
class CrissCross final : public Environment {
 public:
  explicit CrissCross(double load = 0.9, double second_rate = 1)
      : arrival_(load / ((2 * load) + kFirstRate + second_rate)),
        first_server_(kFirstRate / ((2 * load) + kFirstRate + second_rate)) {}

  [[nodiscard]] EnvironmentShape shape() const override {
    return {.observation_size = 3, .actions = 2, .state_size = 3, .masks = true};
  }

  void start(const Lanes& lanes, Random& /*random*/) const override { observe(lanes); }

  void step(const Lanes& lanes, Random& random) const override {
    double* const first = lanes.state;
    double* const second = first + lanes.stride;
    double* const third = second + lanes.stride;
    const double arrivals = 2 * arrival_;
    const double served = arrivals + first_server_;
    draw_uniform(random, lanes.rewards, lanes.count);
    packets::each(lanes.count, [&](std::size_t i) {
      const auto below = [u = lanes.rewards[i]](double bound) { return u < bound ? 1.0 : 0.0; };
      const double finishes = below(served) - below(arrivals);
      const double from_third = finishes * lanes.actions[i];
      const double from_first = (finishes - from_third) * any(first[i]);
      lanes.rewards[i] = -(first[i] + second[i] + third[i]);
      first[i] += below(arrival_) - from_first;
      second[i] += from_first - ((1 - below(served)) * any(second[i]));
      third[i] += below(arrivals) - below(arrival_) - from_third;
    });
    observe(lanes);
  }

 private:
  static constexpr double kFirstRate = 2;

  static double any(double jobs) { return jobs > 0 ? 1 : 0; }

  static void observe(const Lanes& lanes) {
    const std::size_t stride = lanes.stride;
    for (std::size_t row = 0; row < 3 * stride; row += stride) {
      packets::each(lanes.count, [&](std::size_t i) {
        lanes.observations[row + i] = std::sqrt(static_cast<float>(lanes.state[row + i]));
      });
    }
    packets::each(lanes.count, [&](std::size_t i) {
      const double third = any(lanes.state[(2 * stride) + i]);
      lanes.allowed[i] = 1 - (third * (1 - any(lanes.state[i])));
      lanes.allowed[stride + i] = third;
    });
  }

  /// The chances that a tick is an arrival of one class, and a completion at the first server.
  double arrival_, first_server_;
};

}  // namespace steadygrad
