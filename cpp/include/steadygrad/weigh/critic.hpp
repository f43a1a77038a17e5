// A guess at the value V of a state. Replacing each reward by r + V(next) - V(now) leaves the gradient at
// beta = 1 as it is, whatever V is. The nearer V is to the truth, the less a smaller beta is biased.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "steadygrad/core/packets.hpp"
#include "steadygrad/weigh/spectrum.hpp"

namespace steadygrad {

/// V is linear in monomials of the standardised state. Arrays have a row of lanes for each component.
struct Critic {
  /// An outlier, such as an infinite time to an event, counts as this many standard deviations.
  static constexpr double kFurthest = 30;
  static constexpr std::size_t kPacket = packets::kSize<double>;

  std::vector<double> centres, inverse_scales;
  /// The standardised components are the first features. Each further one is a product of two before it.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> products;
  /// One for each feature, or none for V = 0.
  std::vector<double> coefficients;
  /// A further value for each finite observation, or none.
  std::vector<double> table;

  [[nodiscard]] std::size_t size() const { return centres.size() + products.size(); }

  /// The length of a row of features or of values: whole packets.
  static std::size_t row_length(std::size_t count) { return (count + kPacket - 1) / kPacket * kPacket; }

  void features(const double* state, std::size_t stride, std::size_t count, double* out) const {
    using namespace packets;
    const std::size_t length = row_length(count);
    double* row = out;
    for (std::size_t k = 0; k < centres.size(); ++k, row += length, state += stride) {
      each(count, [&, centre = centres[k], inverse = inverse_scales[k]](std::size_t i) {
        const double z = (state[i] - centre) * inverse;
        const double capped = z < kFurthest ? z : kFurthest;  // NaN too
        row[i] = capped > -kFurthest ? capped : -kFurthest;
      });
    }
    for (std::size_t i = 0; i < length; i += kPacket) {
      double* next = row + i;
      for (const auto& [first, second] : products) {
        store(std::exchange(next, next + length),
              load(out + (first * length) + i) * load(out + (second * length) + i));
      }
    }
  }

  void values(const double* features, const double* observations, std::size_t count, double* out) const {
    using namespace packets;
    const std::size_t length = row_length(count);
    for (std::size_t i = 0; i < length; i += kPacket) {
      Packet<double> sum = all(0.0);
      for (std::size_t k = 0; k < coefficients.size(); ++k)
        sum += coefficients[k] * load(features + (k * length) + i);
      store(out + i, sum);
    }
    for (std::size_t i = 0; !table.empty() && i < count; ++i) {
      const double seen = observations[i];
      if (seen >= 0 && seen < static_cast<double>(table.size()))
        out[i] += table[static_cast<std::size_t>(seen)];
    }
  }

  /// The spectrum's signals, by lane: the raw reward, and three sums of every third component of the state.
  void probe(const double* features, const double* rewards, std::size_t count, double* out) const {
    const std::size_t length = row_length(count);
    for (std::size_t i = 0; i < count; ++i) {
      *out++ = rewards[i];
      for (std::size_t first = 0; first < Spectrum::kSignals - 1; ++first) {
        double sum = 0;
        for (std::size_t k = first; k < centres.size(); k += Spectrum::kSignals - 1)
          sum += features[(k * length) + i];
        *out++ = sum;
      }
    }
  }
};

}  // namespace steadygrad
