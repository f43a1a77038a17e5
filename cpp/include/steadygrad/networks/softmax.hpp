// Drawing finite actions from logits, a packet of lanes at a time.
#pragma once

#include <limits>

#include "steadygrad/core/packets.hpp"

namespace steadygrad::packets {

/// Draws from the softmax of 0 and the `others` rows of `logits`, and overwrites those with their slopes, the
/// gradient of the log probability. `allowed` has a row for every action, or is null.
inline Floats draw_softmax(float* logits, const float* allowed, std::size_t others, std::size_t stride,
                           const Floats& uniform) {
  using Eigen::internal::pexp;
  const Floats zero = all(0.0F);
  const Floats one = all(1.0F);
  const auto masked = [&](std::size_t action, const Floats& value, float otherwise) -> Floats {
    if (allowed == nullptr) return value;
    return load(allowed + (action * stride)) != zero ? value : all(otherwise);
  };
  if (others == 1) {
    const Floats chance = masked(0, masked(1, one / (one + pexp(Floats(-load(logits)))), 0), 1);
    const Floats action = uniform < chance ? one : zero;
    store(logits, action - chance);
    return action;
  }
  constexpr float kNever = -std::numeric_limits<float>::infinity();
  const auto logit = [&](std::size_t action) {
    return masked(action, action == 0 ? zero : load(logits + ((action - 1) * stride)), kNever);
  };
  Floats top = logit(0);
  for (std::size_t a = 1; a <= others; ++a) top = Eigen::internal::pmax(top, logit(a));
  const auto odds_of = [&](std::size_t action) {
    return masked(action, pexp(Floats(logit(action) - top)), 0);
  };
  Floats below = odds_of(0);
  Floats total = below;
  for (std::size_t a = 1; a <= others; ++a) {
    const Floats odds = odds_of(a);
    store(logits + ((a - 1) * stride), odds);
    total += odds;
  }
  const Floats level = uniform * total;
  Floats action = zero;
  for (std::size_t a = 1; a <= others; ++a) {
    const Floats odds = load(logits + ((a - 1) * stride));
    const Floats reached = below <= level ? one : zero;
    below += odds;
    action += reached;
    store(logits + ((a - 1) * stride), (level < below ? reached : zero) - (odds / total));
  }
  return action;
}

}  // namespace steadygrad::packets
