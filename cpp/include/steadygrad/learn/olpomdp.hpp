// OLPOMDP (Baxter, Bartlett and Weaver, 2001): after every step, theta += step size * reward * trace.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <memory>
#include <utility>

#include "steadygrad/networks/network.hpp"
#include "steadygrad/run/witness.hpp"
#include "steadygrad/simulators/sampler.hpp"

namespace steadygrad {

/// Running means that set the step size and the baseline. They outlive the chains.
struct Scales {
  /// Steps of each lane.
  double time = 0;
  /// The average reward, and the duration that it rests on.
  double average = 0, duration = 0;
  /// The sum of the updates' squared lengths, before their scaling.
  double energy = 0;
  /// The mean squared length of a score, and the most that it has been.
  double information = 0, most_information = 0;
};

/// A few lanes, each with its trace, share one theta. The reward has its recent average taken off, and the
/// step size is over the root of the recent updates' energy, so neither the rewards' scale nor their level
/// matters.
class Olpomdp {
 public:
  struct Earned {
    /// The reward in excess of the caller's `level` per unit of duration.
    double excess = 0, duration = 0;
  };

  Olpomdp(std::shared_ptr<const Environment> environment, Network network, Eigen::ArrayXd low,
          Eigen::ArrayXd high, std::size_t lanes, std::uint64_t seed)
      : environment_(std::move(environment)),
        network_(std::move(network)),
        low_(std::move(low)),
        high_(std::move(high)),
        chains_{.lanes = lanes, .random = Random(seed, 0), .position = {}, .state = {}},
        identity_(Eigen::MatrixXd::Identity(lanes, lanes)),
        scores_(lanes, network_.theta.size()),
        traces_(Eigen::MatrixXd::Zero(lanes, network_.theta.size())),
        unpaid_(lanes) {
    const SimulatedSampler first = sampler();
    first.start(chains_);
    tape_.shape = first.shape();
    tape_.lanes = lanes;
  }

  /// `rate` is about how far the recent updates would move the logits if they were all noise.
  Earned learn(std::size_t steps, double beta, double rate, double level) {
    const auto lanes = static_cast<Eigen::Index>(chains_.lanes);
    Earned earned;
    Eigen::VectorXd durations = Eigen::VectorXd::Ones(lanes);
    for (std::size_t step = 0; step < steps; ++step) {
      take_step();
      const auto rewards = Eigen::VectorXd::Map(tape_.rewards.data(), lanes);
      if (tape_.shape.durations) durations = Eigen::VectorXd::Map(tape_.durations.data(), lanes);
      earned.excess += (rewards - level * durations).sum();
      earned.duration += durations.sum();
      traces_ = (beta * traces_ + scores_).unaryExpr([](double z) { return std::abs(z) < 1e-100 ? 0 : z; });
      update(rewards, durations, rate);
    }
    return earned;
  }

  [[nodiscard]] const std::vector<double>& theta() const { return network_.theta; }

  Scales scales;
  Ceiling ceiling;

 private:
  /// The running means forget this many times over in a run, so they cover its latest part.
  static constexpr double kForgetting = 4;
  static constexpr double kShortestMemory = 64;

  [[nodiscard]] SimulatedSampler sampler() const {
    return {environment_, std::make_shared<NetworkActor>(environment_->shape(), network_)};
  }

  /// Leaves the step on the tape, and each lane's score in `scores_`.
  void take_step() {
    const SimulatedSampler now = sampler();
    tape_.length = 0;
    now.sample(chains_, 1, tape_);
    ceiling.see(tape_, 0, tape_.rewards.data(), unpaid_);
    scores_.setZero();
    now.pull_back()->add(tape_, 1, {identity_.data(), chains_.lanes * chains_.lanes}, chains_.lanes,
                         chains_.lanes, {scores_.data(), static_cast<std::size_t>(scores_.size())});
  }

  void update(const Eigen::Ref<const Eigen::VectorXd>& rewards, const Eigen::VectorXd& durations,
              double rate) {
    Scales& s = scales;
    if (s.time == 0 && !tape_.shape.durations) s.average = rewards[0];
    s.time += 1;
    const double memory = std::min(s.time, kShortestMemory + (s.time / kForgetting));
    const double kept = 1 - (1 / memory);
    s.information += ((scores_.squaredNorm() / static_cast<double>(chains_.lanes)) - s.information) / memory;
    s.most_information = std::max(s.most_information, s.information);
    surplus_ = rewards - s.average * durations;
    s.duration = (kept * s.duration) + durations.sum();
    unsettled_ += surplus_.sum();
    if (durations.sum() > 0) s.average += std::exchange(unsettled_, 0) / s.duration;
    if (s.time < kShortestMemory || s.duration == 0) return;

    change_.noalias() = traces_.transpose().lazyProduct(surplus_);
    s.energy = (kept * s.energy) + change_.squaredNorm();
    if (s.energy < 1e-280 || s.time < 2 * kShortestMemory) return;
    auto theta = Eigen::ArrayXd::Map(network_.theta.data(), change_.size());
    const double step_size = rate / std::sqrt(s.energy) / std::sqrt(s.most_information);
    theta = (theta + step_size * change_.array()).max(low_).min(high_);
  }

  std::shared_ptr<const Environment> environment_;
  Network network_;
  Eigen::ArrayXd low_, high_;
  Chains chains_;
  Tape tape_;
  /// A row for each lane.
  Eigen::MatrixXd identity_, scores_, traces_;
  Eigen::VectorXd surplus_, change_;
  std::vector<double> unpaid_;
  /// Reward that waits for time to pass before it can enter the average.
  double unsettled_ = 0;
};

}  // namespace steadygrad
