// Finite models of any size, with the limit of the estimator from its definition.
#pragma once

#include <vector>

#include "steadygrad/finite/estimate.hpp"
#include "workload.hpp"

namespace bench {

using steadygrad::Distributions;
using steadygrad::Matrix;

/// `entries(row, add)` calls add(column, probability).
inline Distributions distributions(int rows, int columns, auto entries) {
  std::vector<Eigen::Triplet<double>> triplets;
  for (int row = 0; row < rows; ++row) {
    entries(row, [&](int column, double probability) { triplets.emplace_back(row, column, probability); });
  }
  Distributions matrix(rows, columns);
  matrix.setFromTriplets(triplets.begin(), triplets.end());
  return matrix;
}

/// Equation 16, with the stationary distribution and the discounted values found by iteration.
inline Eigen::ArrayXd limit_at_beta(const Distributions& transitions, const Distributions& observations,
                                    const Matrix& rewards, const Matrix& policy) {
  const Eigen::Index states = rewards.cols();
  const Matrix chosen = (observations * policy).transpose();  // by action and state
  const auto by_action = [&](const Eigen::VectorXd& flat) {
    return flat.reshaped<Eigen::RowMajor>(chosen.rows(), states).eval();
  };
  Eigen::VectorXd stationary = Eigen::VectorXd::Constant(states, 1.0 / static_cast<double>(states));
  for (double change = 1; change > 1e-12;) {
    const Matrix flows = chosen * stationary.asDiagonal();
    const Eigen::VectorXd next = transitions.transpose() * flows.reshaped<Eigen::RowMajor>();
    change = (next - stationary).lpNorm<1>();
    stationary = (stationary + next) / 2;
  }
  Matrix values = rewards;
  for (int lag = 0; std::pow(kBeta, lag) > 1e-10; ++lag) {
    values =
        rewards + kBeta * by_action(transitions * values.cwiseProduct(chosen).colwise().sum().transpose());
  }
  const Matrix weights =
      (observations.transpose() * (values * stationary.asDiagonal()).transpose()).cwiseProduct(policy);
  return steadygrad::softmax_pull_back(policy, weights.reshaped<Eigen::RowMajor>());
}

/// `rewards` are by action and state.
inline Workload finite_workload(const Distributions& transitions, const Distributions& observations,
                                const Matrix& rewards) {
  const auto states = static_cast<int>(transitions.cols());
  Eigen::VectorXd by_entry(transitions.nonZeros());
  for (int row = 0; row < transitions.rows(); ++row) {
    const int first = transitions.outerIndexPtr()[row];
    by_entry.segment(first, transitions.outerIndexPtr()[row + 1] - first)
        .setConstant(rewards(row / states, row % states));
  }
  const Distributions start = distributions(1, states, [](int, auto add) { add(0, 1); });
  const auto model = std::make_shared<const steadygrad::FiniteModel>(
      steadygrad::FiniteParts{transitions, by_entry, observations, start, {}});
  const Matrix logits = Matrix::NullaryExpr(
      observations.cols(), rewards.rows(),
      [](Eigen::Index y, Eigen::Index a) { return std::sin(static_cast<double>(1 + y + (2 * a))); });
  return {
      [=](const steadygrad::Options& options) { return steadygrad::estimate(model, logits, options); },
      limit_at_beta(transitions, observations, rewards, steadygrad::TablePolicy::softmax(logits).actions)};
}

/// 4 actions, 8 successors and up to 100 observations, of which each state shows two.
inline Workload random_model(int states) {
  steadygrad::Random random(1, 0);
  const auto spread = [&](int count, int columns) {
    return [&random, count, columns](int, auto add) {
      for (int k = 1; k <= count; ++k)
        add(static_cast<int>(random() % columns), 2.0 * k / (count * (count + 1)));
    };
  };
  const int seen = std::clamp(states / 8, 2, 100);
  const Distributions transitions = distributions(4 * states, states, spread(8, states));
  const Distributions observations = distributions(states, seen, spread(2, seen));
  const Matrix rewards =
      Matrix::NullaryExpr(4, states, [&] { return static_cast<double>(random() % 1000) / 500; });
  return finite_workload(transitions, observations, rewards);
}

/// Admission to a queue with this many places, which the policy sees as empty, short or long.
inline Workload queue(int places) {
  const int states = places + 1;
  constexpr double kArrival = 0.4;
  const Distributions transitions = distributions(2 * states, states, [&](int row, auto add) {
    const int jobs = row % states;
    add(std::min(jobs + (row / states), places), kArrival);
    add(std::max(jobs - 1, 0), 1 - kArrival);
  });
  const int seen = std::min(states, 3);
  const Distributions observations =
      distributions(states, seen, [&](int jobs, auto add) { add(std::min(jobs, seen - 1), 1); });
  const Matrix rewards = Matrix::NullaryExpr(2, states, [&](Eigen::Index admit, Eigen::Index jobs) {
    return (jobs < places ? 3 * kArrival * static_cast<double>(admit) : 0) -
           (0.1 * static_cast<double>(jobs));
  });
  return finite_workload(transitions, observations, rewards);
}

}  // namespace bench
