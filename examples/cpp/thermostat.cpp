// A simulator of one's own: how should a heater's rule change, to keep a room warm for less?
#include <iostream>

#include "steadygrad/simulators/estimate.hpp"

namespace {

struct Room {
  using State = double;  // degrees above the outdoors
  using Action = int;    // 1 turns the heater on
  static constexpr int kActions = 2;

  double kept = 0.5, price = 0.4;

  static State start(steadygrad::Random& /*random*/) { return 0; }
  static std::array<double, 1> observe(State warmth) { return {warmth}; }

  double step(State& warmth, Action heats, steadygrad::Random& random) const {
    warmth = (kept * warmth) + heats + steadygrad::normal(random);
    return warmth - (price * heats);
  }
};

}  // namespace

int main() try {
  const Room room;
  // A linear policy: a weight and a bias for each action. At zero, it tosses a coin.
  const steadygrad::Network policy{.hidden = {}, .theta = {0, 0, 0, 0}};
  const steadygrad::Options options{.steps = 2'000'000, .beta = 0.9};
  const steadygrad::Estimate result = steadygrad::estimate(room, policy, options);

  // The last bias raises the chance of heating by a quarter, and heat fades geometrically.
  const double expected = ((1 / (1 - (options.beta * room.kept))) - room.price) / 4;
  std::cout << "gradient in the heater's bias: " << result.gradient[3] << " +- " << result.standard_error[3]
            << ", expected " << expected << '\n';
  return std::abs(result.gradient[3] - expected) < 4 * result.standard_error[3] ? 0 : 1;
} catch (const steadygrad::ModelError& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
