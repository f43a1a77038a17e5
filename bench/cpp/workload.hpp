#pragma once

#include <functional>

#include "steadygrad/estimate.hpp"

namespace bench {

/// Something to time, and the answer that it must give.
struct Workload {
  std::function<steadygrad::Estimate(const steadygrad::Options&)> run;
  /// The limit of the estimate at `kBeta`, worked out without sampling. Empty if none is known.
  Eigen::ArrayXd known_gradient;
};

inline constexpr double kBeta = 0.9;

}  // namespace bench
