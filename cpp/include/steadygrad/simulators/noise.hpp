// Uniform and normal numbers, from one of the engine's words each.
#pragma once

#include <bit>
#include <cmath>
#include <numbers>

#include "steadygrad/core/packets.hpp"
#include "steadygrad/core/random.hpp"

namespace steadygrad {
namespace detail {

inline constexpr std::size_t kWordsAtOnce = 64;

/// Calls use(first, words, size) until there have been `count` words.
void in_words(Random& random, std::size_t count, auto use) {
  std::array<std::uint64_t, kWordsAtOnce> words;
  for (std::size_t first = 0; first < count; first += kWordsAtOnce) {
    const std::size_t size = std::min(kWordsAtOnce, count - first);
    random.fill({words.data(), size});
    use(first, words.data(), size);
  }
}

inline double to_uniform(std::uint64_t word) {
  return std::bit_cast<double>((word >> 12U) | std::bit_cast<std::uint64_t>(1.0)) - 1;
}

}  // namespace detail

/// At least 0 and below 1.
inline double uniform(Random& random) { return detail::to_uniform(random()); }

inline double normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - uniform(random)));
  return radius * std::cos(2 * std::numbers::pi * uniform(random));
}

inline void draw_uniform(Random& random, double* out, std::size_t count) {
  detail::in_words(random, count, [&](std::size_t first, const std::uint64_t* words, std::size_t size) {
    packets::each(size, [&](std::size_t k) { out[first + k] = detail::to_uniform(words[k]); });
  });
}

inline void draw_uniform(Random& random, float* out, std::size_t count) {
  detail::in_words(random, count, [&](std::size_t first, const std::uint64_t* words, std::size_t size) {
    packets::each(size, [&](std::size_t k) {
      out[first + k] = static_cast<float>(static_cast<std::int32_t>(words[k] >> 40U)) * 0x1p-24F;
    });
  });
}

/// Box and Muller's method, in single precision.
template <class T>
void draw_normal(Random& random, T* out, std::size_t count) {
  using namespace packets;
  using namespace Eigen::internal;
  detail::in_words(random, count, [&](std::size_t first, const std::uint64_t* words, std::size_t size) {
    std::array<float, detail::kWordsAtOnce> levels{};
    std::array<float, detail::kWordsAtOnce> angles{};
    each(size, [&](std::size_t k) {
      levels[k] = (static_cast<float>(static_cast<std::int32_t>(words[k] >> 33U)) + 0.5F) * 0x1p-31F;
      angles[k] =
          static_cast<float>(static_cast<std::int32_t>(words[k])) * (0x1p-31F * std::numbers::pi_v<float>);
    });
    for (std::size_t k = 0; k < size; k += kSize<float>) {
      store(&levels[k], psqrt(Floats(-2.0F * plog(load(&levels[k])))) * psin(load(&angles[k])));
    }
    std::copy_n(levels.data(), size, out + first);
  });
}

}  // namespace steadygrad
