// What an optimiser needs to know of a run beside its sums.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "steadygrad/run/clock.hpp"
#include "steadygrad/sample/sampler.hpp"

namespace steadygrad {

/// How often a run earned the most that it ever did. A cycle ends with a step that takes time, so it is a
/// step of most systems and an episode of some; what it earns is its reward over that time.
struct Ceiling {
  double best = -std::numeric_limits<double>::infinity();
  std::uint64_t cycles = 0, at_best = 0;
  /// Of all the rewards.
  double total = 0;

  /// Looks at the steps of a tape from `first` on, and their `paid` rewards. `unpaid` has each lane's reward
  /// in its open cycle.
  void see(const Tape& tape, std::size_t first, const double* paid, std::vector<double>& unpaid) {
    const auto rewards = Eigen::ArrayXd::Map(paid, (tape.length - first) * tape.lanes);
    total += rewards.sum();
    if (!tape.shape.durations) {
      raise(rewards.maxCoeff());
      at_best += (rewards == best).count();
      cycles += rewards.size();
      return;
    }
    for (std::size_t step = first * tape.lanes; step < tape.length * tape.lanes;) {
      for (double& reward : unpaid) {
        reward += *paid++;
        const double duration = tape.durations[step++];
        if (duration == 0) continue;
        raise(reward / duration);
        at_best += reward / duration == best ? 1 : 0;
        ++cycles;
        reward = 0;
      }
    }
  }

  void raise(double earned) {
    if (earned <= best) return;
    best = earned;
    at_best = 0;
  }
};

/// Sums of the scores of a few evenly spaced steps. Scores are uncorrelated, so the outer products of the
/// rows add up to an estimate of `steps` times the Fisher information.
struct Sketch {
  std::vector<double> rows;
  std::uint64_t gap = 1, at_once = 1, times_seen = 0, steps = 0, next_row = 0;

  /// For a run of that many times. A row takes a few at once, which repays a pull-back's fixed cost.
  void prepare(std::size_t row_count, std::size_t size, std::uint64_t times) {
    constexpr std::uint64_t kMostInARow = 8;
    if (row_count == 0) return;
    rows.resize(row_count * size);
    gap = 1 + (times / (row_count * kMostInARow));
    at_once = std::max<std::uint64_t>(1, times / (gap * row_count));
  }

  void see(const Tape& tape, std::size_t first, const PullBack& network) {
    const std::size_t size = tape.shape.size;
    const std::size_t width = tape.shape.record * tape.lanes;
    const std::vector<double> ones(at_once * tape.lanes, 1.0);
    Tape picked;
    picked.shape = tape.shape;
    picked.lanes = tape.lanes;
    picked.extend(at_once);
    for (std::size_t time = first + ((gap - (times_seen % gap)) % gap); time < tape.length;) {
      std::size_t count = 0;
      for (; count < at_once && time < tape.length; ++count, time += gap) {
        std::copy_n(&tape.records[time * width], width, &picked.records[count * width]);
      }
      network.add(picked, count, ones, 1, 1, {&rows[(next_row++ * size) % rows.size()], size});
      steps += count * tape.lanes;
    }
    times_seen += tape.length - first;
  }

  void members(auto& visit) { visit(rows, gap, at_once, times_seen, steps, next_row); }
};

/// Does nothing unless it has lanes.
struct Witness {
  std::vector<double> unpaid;
  Ceiling ceiling;
  Sketch sketch;
  Diary diary;
  EpisodeClock clock;

  /// Samples `steps` more steps of each lane, and looks at them.
  void sample(const Sampler& sampler, Chains& chains, std::size_t steps, Tape& tape) {
    tape.diary = unpaid.empty() ? nullptr : &diary;
    const std::size_t room = diary.room;
    const std::size_t written = diary.path.size();
    sampler.sample(chains, steps, tape);
    if (std::exchange(tape.diary, nullptr) == nullptr) return;
    const std::size_t first = tape.length - steps;
    ceiling.see(tape, first, diary.rewards.empty() ? &tape.rewards[first * tape.lanes] : diary.rewards.data(),
                unpaid);
    diary.rewards.clear();
    if (!sketch.rows.empty()) sketch.see(tape, first, *sampler.pull_back());
    if (!tape.shape.durations) return;
    const auto durations = std::span(tape.durations).subspan(first * tape.lanes, steps * tape.lanes);
    clock.spread(durations, tape.lanes);
    if (room > diary.room)
      amend(std::span(diary.path).subspan(written), room - diary.room, durations, tape.lanes);
  }

  /// Puts the new durations in the last row of each of a path's times.
  static void amend(std::span<double> path, std::size_t times, std::span<const double> durations,
                    std::size_t lanes) {
    const std::size_t width = path.size() / times;
    for (std::size_t time = 0; time < times; ++time)
      std::copy_n(&durations[time * lanes], lanes, &path[((time + 1) * width) - lanes]);
  }

  void members(auto& visit) { visit(unpaid, ceiling, sketch, diary, clock); }
};

}  // namespace steadygrad
