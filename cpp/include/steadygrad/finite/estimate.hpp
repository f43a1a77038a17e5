#pragma once

#include "steadygrad/estimate.hpp"
#include "steadygrad/finite/fused.hpp"
#include "steadygrad/finite/stepwise.hpp"

namespace steadygrad {

/// The gradient in the logits of a softmax table, row-major (observation, action).
inline Estimate estimate(const std::shared_ptr<const FiniteModel>& model, const Matrix& logits,
                         const Options& options) {
  const TablePolicy policy = TablePolicy::softmax(logits);
  std::shared_ptr<Sampler> sampler = fuse(*model, policy, edges_worth_fusing(options.steps));
  if (!sampler)
    sampler = std::make_shared<StepwiseSampler>(std::make_shared<ModelTables>(model, false), policy);
  return estimate(*sampler, options, [&](const Eigen::ArrayXd& sums) -> Eigen::ArrayXd {
    return softmax_pull_back(policy.actions, sums);
  });
}

}  // namespace steadygrad
