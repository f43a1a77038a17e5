// The last stage: a mean and its standard error from the totals of independent batches.
#pragma once

#include <Eigen/Core>
#include <limits>

#include "steadygrad/core/error.hpp"

namespace steadygrad {

struct Combined {
  Eigen::ArrayXd mean, standard_error;
  /// For Student's t. Batches of unequal length count for less.
  double degrees_of_freedom = 0;
};

/// The ratio of `totals`, a column for each batch, to `durations`. Those are no mere view, whose sum would
/// round by its address.
inline Combined combine(const Eigen::Ref<const Eigen::ArrayXXd>& totals, const Eigen::ArrayXd& durations) {
  const Eigen::ArrayXd shares = durations / durations.sum();
  Combined result{.mean = Eigen::ArrayXd::Zero(totals.rows()),
                  .standard_error = Eigen::ArrayXd::Zero(totals.rows()),
                  .degrees_of_freedom = (1 / shares.square().sum()) - 1};
  for (const auto& total : totals.colwise()) result.mean += total;
  result.mean /= durations.sum();
  if (!(result.degrees_of_freedom > 1e-9)) {
    result.standard_error.setConstant(std::numeric_limits<double>::infinity());
    return result;
  }
  for (Eigen::Index batch = 0; batch < totals.cols(); ++batch) {
    result.standard_error +=
        (totals.col(batch) - durations[batch] * result.mean).square() / (1 - shares[batch]);
  }
  result.standard_error = result.standard_error.sqrt() / durations.sum();
  return result;
}

/// The average reward above the batches' common baseline.
inline Combined average_excess(const Eigen::Ref<const Eigen::ArrayXd>& excess,
                               const Eigen::ArrayXd& durations) {
  if (!(durations.sum() > 0))
    refuse("No time passed in these steps, so they have no average. Take more steps.");
  return combine(excess.transpose(), durations);
}

/// Takes the average reward off, given score times discounted duration, `timed`, beside score times
/// discounted reward, `totals`. Each batch gets the average of the half of the batches that follows it, since
/// a baseline fitted on the steps in its own trace would be biased. It also gets its effect on the gradient
/// through that average, which sums to zero but belongs in the spread.
inline void take_off_average(Eigen::Ref<Eigen::ArrayXXd> totals,
                             const Eigen::Ref<const Eigen::ArrayXXd>& timed,
                             const Eigen::Ref<const Eigen::ArrayXd>& excess,
                             const Eigen::ArrayXd& durations) {
  const Eigen::Index batches = totals.cols();
  const double average = average_excess(excess, durations).mean[0];
  const Eigen::ArrayXd surplus = excess - average * durations;
  const Eigen::ArrayXd sensitivity = timed.rowwise().sum() / durations.sum();
  for (Eigen::Index batch = 0; batch < batches; ++batch) {
    double later = 0;
    for (Eigen::Index ahead = 1; ahead <= batches / 2; ++ahead) later += surplus[(batch + ahead) % batches];
    const double time = durations.mean() * static_cast<double>(std::max<Eigen::Index>(1, batches / 2));
    totals.col(batch) -= average * timed.col(batch) + surplus[batch] * sensitivity;
    totals.col(batch) -= (later / time) * timed.col(batch);
  }
}

}  // namespace steadygrad
