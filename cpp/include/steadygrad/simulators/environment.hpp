// Any system that can be stepped. One call serves all the lanes of a group.
#pragma once

#include <cstddef>

#include "steadygrad/core/random.hpp"

namespace steadygrad {

struct EnvironmentShape {
  /// The number of observations if they are finite, or else the size of their vectors. The other is 0.
  std::size_t observations = 0, observation_size = 0;
  /// The same for actions.
  std::size_t actions = 0, action_size = 0;
  /// Rows of `Lanes::state` that a path shows and a critic may read. With none, they use the observation.
  std::size_t state_size = 0;
  /// Further rows of `Lanes::state`, which only the environment reads.
  std::size_t private_size = 0;
  /// Whether it writes `Lanes::allowed`, `Lanes::durations` and `Lanes::ended`.
  bool masks = false, durations = false, endings = false;
  /// How many lanes it takes to run at full speed.
  std::size_t best_lanes = 64;

  [[nodiscard]] std::size_t observation_rows() const { return observations > 0 ? 1 : observation_size; }
  [[nodiscard]] std::size_t action_rows() const { return actions > 0 ? 1 : action_size; }
};

/// Independent copies of a system, side by side: component k of lane i is at k * stride + i. A finite
/// observation or action is one row that holds its index, and a flag is 0 or 1.
struct Lanes {
  /// Only the first `count` lanes take this step.
  std::size_t count = 0, stride = 0;

  /// These three start at 0 and last from step to step. They travel with the group.
  double* state = nullptr;
  double* observations = nullptr;
  /// A row for each action: whether it may answer the observation.
  double* allowed = nullptr;

  /// What the policy chose. Vectors are unbounded, so clip them here if need be.
  double* actions = nullptr;

  /// What followed, a row each. `ended` says that the observation opens a new episode.
  double* rewards = nullptr;
  double* durations = nullptr;
  double* ended = nullptr;
};

/// Immutable, so one serves all threads. It may throw. The engine checks what it writes.
class Environment {
 public:
  virtual ~Environment() = default;

  [[nodiscard]] virtual EnvironmentShape shape() const = 0;

  /// Writes each lane's first state, observation and allowed actions.
  virtual void start(const Lanes& lanes, Random& random) const = 0;

  /// Takes the actions; writes what followed, and the next state, observation and allowed actions.
  virtual void step(const Lanes& lanes, Random& random) const = 0;
};

}  // namespace steadygrad
