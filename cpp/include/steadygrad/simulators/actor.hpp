// A policy, as an environment's lanes meet it.
#pragma once

#include <Eigen/Core>
#include <utility>

#include "steadygrad/core/error.hpp"
#include "steadygrad/sample/sampler.hpp"
#include "steadygrad/simulators/environment.hpp"

namespace steadygrad {

/// Memory for one thread's use. It holds zeros when it has just changed size.
struct Scratch {
  Eigen::ArrayXd doubles;
  Eigen::ArrayXf floats;

  void reserve(std::size_t n_doubles, std::size_t n_floats) {
    if (std::cmp_not_equal(doubles.size(), n_doubles)) doubles.setZero(n_doubles);
    if (std::cmp_not_equal(floats.size(), n_floats)) floats.setZero(n_floats);
  }
};

/// Immutable, like the environment whose shape it was built for.
class Actor {
 public:
  virtual ~Actor() = default;

  [[nodiscard]] virtual StepShape shape() const = 0;

  /// Needed if the shape has records.
  [[nodiscard]] virtual const PullBack* pull_back() const { return nullptr; }

  /// Writes the lanes' actions, and what their scores need to step `time` of the tape. Any memory is in
  /// `chains.position`, where 0 is a fresh one.
  virtual void act(const Lanes& lanes, Chains& chains, Tape& tape, std::size_t time,
                   Scratch& scratch) const = 0;
};

/// A finite observation as an index.
inline std::uint32_t checked_index(double observation, std::size_t count) {
  const bool in_range = observation >= 0 && observation < static_cast<double>(count);
  if (!in_range || static_cast<std::uint32_t>(observation) != observation) {
    refuse("The simulator gave the observation ", observation, ". It must be a whole number from 0 to ",
           count - 1, ".");
  }
  return static_cast<std::uint32_t>(observation);
}

[[noreturn]] inline void refuse_empty_mask() {
  refuse(
      "The simulator allowed none of the policy's actions at one of its steps. Always allow at least one.");
}

}  // namespace steadygrad
