#pragma once

#include "steadygrad/simulators/environment.hpp"
#include "steadygrad/simulators/noise.hpp"

namespace steadygrad {

/// x' = decay x + u + noise w, with w standard normal, and the reward -(x^2 + action_cost u^2).
class LinearGaussian final : public Environment {
 public:
  explicit LinearGaussian(double decay = 0.7, double noise = 1, double action_cost = 0.1)
      : decay_(decay), noise_(noise), action_cost_(action_cost) {}

  [[nodiscard]] EnvironmentShape shape() const override { return {.observation_size = 1, .action_size = 1}; }

  void start(const Lanes& /*lanes*/, Random& /*random*/) const override {}

  void step(const Lanes& lanes, Random& random) const override {
    draw_normal(random, lanes.rewards, lanes.count);
    packets::each(lanes.count, [&](std::size_t i) {
      const double x = lanes.observations[i];
      const double u = lanes.actions[i];
      lanes.observations[i] = (decay_ * x) + u + (noise_ * lanes.rewards[i]);
      lanes.rewards[i] = -((x * x) + (action_cost_ * u * u));
    });
  }

 private:
  double decay_, noise_, action_cost_;
};

}  // namespace steadygrad
