#pragma once

#include <cstdint>
#include <span>

#include "steadygrad/sample/sampler.hpp"

namespace steadygrad {

/// A sampler of a finite model, which can also say where a chain went.
class FiniteSampler : public Sampler {
 public:
  /// Like `sample` on one lane, but with cells and rewards in full. Also writes the state in which each step
  /// began.
  virtual void follow(Chains& chain, std::span<std::uint32_t> states, Tape& tape) const = 0;

  /// The state in which the first lane's next step begins.
  [[nodiscard]] virtual std::uint32_t state(const Chains& chains) const = 0;
};

}  // namespace steadygrad
