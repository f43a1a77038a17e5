// The first stage: a model and a policy, joined, which advance a batch of chains.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "steadygrad/core/random.hpp"
#include "steadygrad/sample/tape.hpp"

namespace steadygrad {

/// Where some independent chains ("lanes") stand. Only their sampler can read the position.
struct Chains {
  std::size_t lanes = 0;
  Random random;
  std::vector<std::uint32_t> position;
  std::vector<double> state;

  void members(auto& visit) { visit(lanes, random, position, state); }
};

/// A policy's vector-Jacobian product, for steps that carry records in place of cells.
class PullBack {
 public:
  virtual ~PullBack() = default;

  /// For the oldest `steps` steps of each lane and each c < channels, adds weights[i * width + c] times
  /// the score of step i to sums[k * width + c].
  virtual void add(const Tape& tape, std::size_t steps, std::span<const double> weights, std::size_t channels,
                   std::size_t width, std::span<double> sums) const = 0;
};

/// Immutable, so one serves all threads. Whatever changes lives in `Chains`.
class Sampler {
 public:
  virtual ~Sampler() = default;

  [[nodiscard]] virtual StepShape shape() const = 0;

  /// How many lanes it takes to run at full speed.
  [[nodiscard]] virtual std::size_t best_lanes() const = 0;

  /// Needed if the shape has records.
  [[nodiscard]] virtual const PullBack* pull_back() const { return nullptr; }

  /// Needed if steps are to be weighed that carry no rewards.
  [[nodiscard]] virtual const Legend* legend() const { return nullptr; }

  /// The length of a batch's sums in each channel.
  [[nodiscard]] std::size_t size() const { return legend() != nullptr ? legend()->size : shape().size; }

  virtual void start(Chains& chains) const = 0;

  /// Appends steps of the first `tape.lanes` chains. The path does not depend on how it is cut into calls.
  virtual void sample(Chains& chains, std::size_t steps, Tape& tape) const = 0;
};

}  // namespace steadygrad
