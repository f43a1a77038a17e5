// What the spectrum measures of each step: its reward, and three probes of the state.
#pragma once

#include <algorithm>
#include <cmath>

#include "steadygrad/sample/tape.hpp"
#include "steadygrad/weigh/spectrum.hpp"
#include "steadygrad/weigh/weighing.hpp"

namespace steadygrad {

/// A fixed pseudo-random sign for each probe, with 0 in the reward's place.
inline Spectrum::Signals probe_signs(std::uint32_t key) {
  static const Eigen::Array<double, Spectrum::kSignals, 8> kSigns{{0, 0, 0, 0, 0, 0, 0, 0},
                                                                  {-1, 1, -1, 1, -1, 1, -1, 1},
                                                                  {-1, -1, 1, 1, -1, -1, 1, 1},
                                                                  {-1, -1, -1, -1, 1, 1, 1, 1}};
  return 0.5 * kSigns.col((key * 0x9e3779b9U) >> 29U);
}

/// The probes take `1 / per_cell` neighbouring cells as one.
inline Spectrum::Signals signals_of(const Tape& tape, std::size_t step, double baseline, double per_cell) {
  using Signals = Spectrum::Signals;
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
  const double excess = reward - (tape.shape.durations ? baseline * tape.durations[step] : 0);
  return {excess, signals[1], signals[2], signals[3]};
}

/// The steps from one look to the next: `stride` on average, but irregular, so as not to beat with a period.
inline std::uint64_t gap_after(std::uint64_t look, std::uint64_t stride) {
  const std::uint64_t hash = (look * look * 0x9e3779b97f4a7c15U) >> 32U;
  return 1 + ((hash * ((2 * stride) - 1)) >> 32U);
}

/// Adds the oldest `steps` steps of each lane.
[[gnu::flatten]] inline void measure(const Tape& tape, std::size_t steps, double baseline,
                                     const Weighing& weighing, Spectrum& spectrum) {
  const std::size_t lanes = tape.lanes;
  const std::size_t chunk = std::min(steps, std::max<std::size_t>(1, 512 / lanes));
  const double per_cell = 1.0 / weighing.cells_alike;
  const std::uint64_t stride = weighing.stride;
  Table<double> values;
  std::uint64_t time = spectrum.skip;
  while (time < steps) {
    values.resize(chunk * lanes * Spectrum::kSignals);
    double* out = values.data();
    for (std::uint64_t look = spectrum.steps, end = look + chunk; look < end && time < steps; ++look) {
      for (std::size_t lane = 0; lane < lanes; ++lane, out += Spectrum::kSignals)
        Spectrum::Signals::Map(out) = signals_of(tape, (time * lanes) + lane, baseline, per_cell);
      time += stride == 1 ? 1 : gap_after(look, stride);
    }
    spectrum.add({values.data(), out}, lanes);
  }
  spectrum.skip = time - steps;
}

}  // namespace steadygrad
