#pragma once

#include "bindings.hpp"
#include "steadygrad/core/archive.hpp"
#include "steadygrad/weigh/batch.hpp"
#include "steadygrad/weigh/spectrum.hpp"

namespace steadygrad::bindings {

/// Makes a class of plain state picklable.
template <class T>
auto pickled() {
  return py::pickle([](T& value) { return py::bytes(to_bytes(value)); },
                    [](const py::bytes& bytes) { return from_bytes<T>(std::string_view(bytes)); });
}

/// Moves batches to one baseline, and empties them into arrays: the sums, by batch, channel and cell, and
/// then the steps, durations and excess rewards.
inline py::tuple unpack(std::span<Batch* const> batches, const Weighing& weighing, std::size_t size,
                        double baseline) {
  const std::size_t channels = weighing.channels.size();
  const std::size_t width = weighing.width();
  Array<double> sums({batches.size(), channels, size});
  Array<double> totals({std::size_t{3}, batches.size()});
  double* out = sums.mutable_data();
  for (std::size_t b = 0; Batch* batch : batches) {
    if (batch->sums.size() != size * width) refuse("This batch belongs to another run.");
    batch->rebase(baseline, weighing);
    for (std::size_t c = 0; c < channels; ++c) {
      for (std::size_t k = 0; k < size; ++k) *out++ = batch->sums[(k * width) + c];
    }
    batch->sums = Table<double>();
    totals.mutable_at(0, b) = static_cast<double>(batch->steps);
    totals.mutable_at(1, b) = batch->duration;
    totals.mutable_at(2, b++) = batch->excess;
  }
  return py::make_tuple(sums, totals);
}

/// The energies, by level and signal, and the counts.
inline py::tuple unpack(Spectrum spectrum) {
  spectrum.absorb({});  // gives an unused spectrum its zeros
  return py::make_tuple(copy_of(spectrum.energies).reshape({Spectrum::kLevels, Spectrum::kSignals}),
                        copy_of(spectrum.counts));
}

}  // namespace steadygrad::bindings
