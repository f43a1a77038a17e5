#pragma once

#include "steadygrad/problems/cart_pole.hpp"
#include "steadygrad/problems/linear_gaussian.hpp"
#include "steadygrad/simulators/estimate.hpp"
#include "workload.hpp"

namespace bench {

/// At theta = (k, b, log sigma) = 0. With v the variance of x, each lag's term is a geometric series.
inline Workload linear_gaussian(int /*size*/) {
  constexpr double kSquaredDecay = 0.49;
  constexpr double kVariance = 2 / (1 - kSquaredDecay);
  constexpr double kLater = kBeta / (1 - (kBeta * kSquaredDecay));
  return {[](const steadygrad::Options& options) {
            return estimate(std::make_shared<steadygrad::LinearGaussian>(),
                            {.hidden = {}, .theta = {0, 0, 0}}, options);
          },
          Eigen::Array3d(-2 * 0.7 * kVariance * kLater, 0, -0.2 - (2 * kLater))};
}

/// A network with one hidden layer of `units`, or two if they are over 16. Its gradient has no closed form.
inline Workload cart_pole(int units) {
  steadygrad::Network network{.hidden = std::vector<std::size_t>(units > 16 ? 2 : 1, units), .theta = {}};
  const auto width = static_cast<std::size_t>(units);
  network.theta.resize((5 * width) + ((((network.hidden.size() - 1) * width) + 2) * (width + 1)));
  steadygrad::Random random(0, 0);
  for (double& weight : network.theta) weight = 0.1 * steadygrad::normal(random);
  return {[network](const steadygrad::Options& options) {
            return estimate(std::make_shared<steadygrad::CartPole>(), network, options);
          },
          {}};
}

}  // namespace bench
