// The whole pipeline in one call, for C++ programs: sample, weigh, pull back, combine.
#pragma once

#include <functional>
#include <thread>

#include "steadygrad/run/combine.hpp"
#include "steadygrad/run/layout.hpp"
#include "steadygrad/run/threads.hpp"

namespace steadygrad {

struct Options {
  std::uint64_t steps = 1'000'000;
  double beta = 0.9;
  bool baseline = true;
  bool control_rewards = false;
  /// 0 picks the number.
  std::size_t chains = 0;
  std::uint64_t seed = 0;
  std::size_t threads = std::thread::hardware_concurrency();
};

struct Estimate {
  Eigen::ArrayXd gradient, standard_error;
  double average_reward = 0;
  double average_reward_standard_error = 0;
  double degrees_of_freedom = 0;
};

/// Turns the sums of a batch into a gradient, where they are not one already.
using Finish = std::function<Eigen::ArrayXd(const Eigen::ArrayXd&)>;

/// Estimates the limit of Algorithm 2 at `options.beta`.
inline Estimate estimate(const Sampler& sampler, const Options& options,
                         const Finish& finish = std::identity{}) {
  const StepShape shape = sampler.shape();
  Weighing weighing{.channels = {{Signal::kReward, options.beta}},
                    .baseline = options.baseline,
                    .control_rewards = options.control_rewards};
  if (shape.durations) weighing.channels.push_back({Signal::kDuration, options.beta});
  if (!shape.rewards) weighing.channels.push_back({Signal::kVisit, 0});
  if (shape.record > 0) weighing.negligible = Weighing::kNegligibleInFloat;
  weighing.check();
  const Layout layout =
      lay_out({.steps = options.steps, .chains = options.chains, .seed = options.seed}, weighing, sampler);
  std::vector<Group> groups;
  std::vector<Group*> pointers;
  groups.reserve(layout.groups.size());
  pointers.reserve(layout.groups.size());
  for (const GroupPlan& plan : layout.groups) pointers.push_back(&groups.emplace_back(plan, weighing, shape));
  std::vector<Batch> batches = advance(sampler, pointers, layout.scored, layout.slices, options.threads);

  const auto count = static_cast<Eigen::Index>(batches.size());
  Eigen::ArrayXXd totals;
  Eigen::ArrayXXd timed;
  Eigen::ArrayXd excess(count);
  Eigen::ArrayXd durations(count);
  const double baseline = batches[0].baseline;
  for (Eigen::Index b = 0; Batch& batch : batches) {
    batch.rebase(baseline, weighing);
    const Eigen::Map<const Eigen::ArrayXXd> sums(batch.sums.data(),
                                                 static_cast<Eigen::Index>(weighing.width()),
                                                 static_cast<Eigen::Index>(sampler.size()));
    const auto keep = [&](Eigen::ArrayXXd& all, const Eigen::ArrayXd& one) {
      all.resize(one.size(), count);
      all.col(b) = one;
    };
    keep(totals, finish(sums.row(0)));
    if (shape.durations) keep(timed, finish(sums.row(1)));
    excess[b] = batch.excess;
    durations[b++] = batch.duration;
  }
  if (shape.durations) take_off_average(totals, timed, excess, durations);
  const Combined reward = average_excess(excess, durations);
  const Combined gradient = combine(totals, durations);
  return {gradient.mean, gradient.standard_error, baseline + reward.mean[0], reward.standard_error[0],
          gradient.degrees_of_freedom};
}

}  // namespace steadygrad
