// For a simulator whose states recur: a tally of each kind of step, from which the default estimator
// solves for a table of values, as it does on a finite model.
#pragma once

#include <array>
#include <bit>
#include <memory>

#include "steadygrad/simulators/sampler.hpp"

namespace steadygrad {

/// A batch's sums are a hash table with a row of `Field`s for each edge. Steps that find no room in it are
/// left out, which shows in the counts.
class TallySampler final : public Sampler, public PullBack {
 public:
  /// `kReward` is the first that the edge paid, and `kSurplus` the total paid beyond that.
  enum Field : std::uint8_t { kKey, kSource, kTarget, kCell, kReward, kCount, kSurplus, kDuration, kFields };

  /// For a sampler of one cell a step, whose lanes hold the whole state.
  TallySampler(std::shared_ptr<const SimulatedSampler> sampler, std::size_t capacity)
      : sampler_(std::move(sampler)), capacity_(std::bit_ceil(capacity)) {}

  [[nodiscard]] StepShape shape() const override {
    StepShape shape = sampler_->shape();
    shape.size = capacity_;
    shape.probes = 2;  // the keys of the states left and entered
    return shape;
  }

  [[nodiscard]] std::size_t best_lanes() const override { return sampler_->best_lanes(); }
  [[nodiscard]] const PullBack* pull_back() const override { return this; }
  void start(Chains& chains) const override { sampler_->start(chains); }

  void sample(Chains& chains, std::size_t steps, Tape& tape) const override {
    const std::size_t count = tape.lanes;
    std::vector<std::uint64_t> keys(count);
    const auto identify = [&] {
      std::ranges::fill(keys, 0);
      for (std::size_t row = 0; row < chains.state.size(); row += chains.lanes) {
        for (std::size_t i = 0; i < count; ++i) keys[i] = stir(keys[i], chains.state[row + i]);
      }
    };
    identify();
    std::size_t first = 2 * tape.length * count;
    sampler_->sample(chains, steps, tape, [&](const Lanes& /*lanes*/) {
      double* const ends = &tape.probes[std::exchange(first, first + (2 * count))];
      for (std::size_t i = 0; i < count; ++i) ends[2 * i] = as_double(keys[i]);
      identify();
      for (std::size_t i = 0; i < count; ++i) ends[(2 * i) + 1] = as_double(keys[i]);
    });
  }

  void add(const Tape& tape, std::size_t steps, std::span<const double> /*weights*/, std::size_t /*channels*/,
           std::size_t width, std::span<double> sums) const override {
    if (width != kFields) refuse("A tally needs ", int{kFields}, " channels.");
    for (std::size_t step = 0; step < steps * tape.lanes; ++step) {
      const double source = tape.probes[2 * step];
      const double target = tape.probes[(2 * step) + 1];
      const std::uint64_t hash = stir(stir(tape.cells[step], source), target);
      double* const row = find(sums, hash);
      if (row == nullptr) continue;
      if (row[kCount] == 0) {
        const std::array edge{as_double(hash), source, target, static_cast<double>(tape.cells[step]),
                              tape.rewards[step]};
        std::ranges::copy(edge, row);
      }
      row[kCount] += 1;
      row[kSurplus] += tape.rewards[step] - row[kReward];
      row[kDuration] += tape.shape.durations ? tape.durations[step] : 1;
    }
  }

 private:
  static constexpr std::size_t kRowsTried = 16;

  /// The edge's row, or an empty one for it.
  [[nodiscard]] double* find(std::span<double> sums, std::uint64_t hash) const {
    for (std::size_t tried = 0; tried < kRowsTried; ++tried) {
      double* const row = &sums[((hash + tried) & (capacity_ - 1)) * kFields];
      if (row[kKey] == as_double(hash) || row[kCount] == 0) return row;
    }
    return nullptr;
  }

  static std::uint64_t stir(std::uint64_t hash, double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    hash = (hash ^ bits ^ (bits >> 32U)) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ (hash >> 29U)) * 0xbf58476d1ce4e5b9U;
    return hash ^ (hash >> 32U);
  }

  static double as_double(std::uint64_t hash) {
    return static_cast<double>(static_cast<std::int64_t>(hash >> 11U));
  }

  std::shared_ptr<const SimulatedSampler> sampler_;
  std::size_t capacity_;
};

}  // namespace steadygrad
