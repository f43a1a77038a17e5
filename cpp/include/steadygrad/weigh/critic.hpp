// A guess at the value V of a state. Replacing each reward by r + V(next) - V(now) leaves the gradient at
// beta = 1 as it is, whatever V is. The nearer V is to the truth, the less a smaller beta is biased.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "steadygrad/core/packets.hpp"
#include "steadygrad/weigh/spectrum.hpp"

namespace steadygrad {

/// V is linear in monomials of the standardised state. Arrays have a row of `count` lanes for each component.
struct Critic {
  /// An outlier, such as an infinite time to an event, counts as this many standard deviations.
  static constexpr double kFurthest = 30;

  std::vector<double> centres, inverse_scales;
  /// The standardised components are the first features. Each further one is a product of two before it.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> products;
  /// One for each feature, or none for V = 0.
  std::vector<double> coefficients;
  /// A further value for each finite observation, or none.
  std::vector<double> table;

  [[nodiscard]] std::size_t size() const { return centres.size() + products.size(); }

  void features(const double* state, std::size_t stride, std::size_t count, double* out) const {
    double* row = out;
    for (std::size_t k = 0; k < centres.size(); ++k, row += count, state += stride) {
      packets::each(count, [&, centre = centres[k], inverse = inverse_scales[k]](std::size_t i) {
        const double z = (state[i] - centre) * inverse;
        const double capped = z < kFurthest ? z : kFurthest;  // NaN too
        row[i] = capped > -kFurthest ? capped : -kFurthest;
      });
    }
    for (const auto& product : products) {
      const double* const first = out + (product.first * count);
      const double* const second = out + (product.second * count);
      packets::each(count, [&](std::size_t i) { row[i] = first[i] * second[i]; });
      row += count;
    }
  }

  void values(const double* features, const double* observations, std::size_t count, double* out) const {
    std::fill_n(out, count, 0.0);
    for (const double coefficient : coefficients) {
      packets::each(count, [&](std::size_t i) { out[i] += coefficient * features[i]; });
      features += count;
    }
    for (std::size_t i = 0; !table.empty() && i < count; ++i) {
      const double seen = observations[i];
      if (seen >= 0 && seen < static_cast<double>(table.size()))
        out[i] += table[static_cast<std::size_t>(seen)];
    }
  }

  /// The spectrum's signals, by lane: the raw reward and three mixtures of the state.
  void probe(const double* features, const double* rewards, std::size_t count, double* out) const {
    using Signals = Spectrum::Signals;
    for (std::size_t i = 0; i < count; ++i)
      Signals::Map(out + (i * Spectrum::kSignals)) = Signals(rewards[i], 0, 0, 0);
    for (std::size_t k = 0; k < centres.size(); ++k, features += count) {
      // Up to three components get a probe each.
      Signals signs = Signals::Zero();
      signs[1 + (k % 3)] = probe_signs(k)[1];
      for (std::size_t i = 0; i < count; ++i)
        Signals::Map(out + (i * Spectrum::kSignals)) += features[i] * signs;
    }
  }
};

}  // namespace steadygrad
