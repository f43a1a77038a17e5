// What the spectrum measures of each step: its reward, and three probes of the state.
#pragma once

#include <algorithm>
#include <cmath>

#include "steadygrad/sample/tape.hpp"
#include "steadygrad/weigh/spectrum.hpp"

namespace steadygrad {

/// A fixed pseudo-random sign for each probe, with 0 in the reward's place.
inline Spectrum::Signals probe_signs(std::uint32_t key) {
  static const Eigen::Array<double, Spectrum::kSignals, 8> kSigns{{0, 0, 0, 0, 0, 0, 0, 0},
                                                                  {-1, 1, -1, 1, -1, 1, -1, 1},
                                                                  {-1, -1, 1, 1, -1, -1, 1, 1},
                                                                  {-1, -1, -1, -1, 1, 1, 1, 1}};
  return 0.5 * kSigns.col((key * 0x9e3779b9U) >> 29U);
}

/// Adds the first `count` steps of a tape. The probes take `cells_alike` neighbouring cells as one.
inline void measure(const Tape& tape, std::size_t count, double baseline, std::uint32_t cells_alike,
                    Spectrum& spectrum) {
  using Signals = Spectrum::Signals;
  const std::size_t chunk = std::min(count, tape.lanes * std::max<std::size_t>(1, 512 / tape.lanes));
  const double per_cell = 1.0 / cells_alike;
  Table<double> values(chunk * Spectrum::kSignals);
  for (std::size_t first = 0; first < count; first += chunk) {
    const std::size_t size = std::min(chunk, count - first);
    for (std::size_t k = 0, step = first; k < size; ++k, ++step) {
      Signals signals = Signals::Zero();
      if (tape.shape.cells > 0)
        signals = probe_signs(static_cast<std::uint32_t>((tape.cell(step) + 0.5) * per_cell));
      // A score has no memory, but its size has.
      for (std::uint32_t p = 0; tape.shape.scores && p < tape.shape.size; ++p) {
        signals += std::abs(tape.scores[(step * tape.shape.size) + p]) * probe_signs(p);
      }
      const bool probed = tape.shape.probes > 0;
      if (probed) signals += Signals::Map(&tape.probes[step * Spectrum::kSignals]);
      const double reward = probed ? tape.probes[step * Spectrum::kSignals] : tape.reward(step);
      Signals::Map(&values[k * Spectrum::kSignals]) = signals;
      values[k * Spectrum::kSignals] = reward - (tape.shape.durations ? baseline * tape.durations[step] : 0);
    }
    spectrum.add({values.data(), size * Spectrum::kSignals}, tape.lanes);
  }
}

}  // namespace steadygrad
