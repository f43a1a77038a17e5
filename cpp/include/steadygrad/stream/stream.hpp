// Algorithms 1 and 2 for a caller who owns the loop: steps come in, and batches of sums are kept.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "steadygrad/run/layout.hpp"

namespace steadygrad {

/// One chain, in constant memory. Steps wait on a tape and are weighed at fixed counts, so neither the
/// split between calls nor reading the result changes a bit.
class Stream {
 public:
  Stream() = default;

  /// A step gives one of `size` cells or, with `scores`, a score of that length.
  Stream(const Weighing& weighing, std::size_t size, bool scores) {
    tape_.shape = {.size = size, .cells = scores ? 0 : 1, .scores = scores, .durations = true};
    weigher_ = Weigher(weighing, tape_.shape, 1, true);
    open_ = weigher_.open_batch();
    block_ =
        scores ? std::clamp<std::size_t>((1U << 14U) / size, 8, 1024) : std::max<std::size_t>(2048, size);
  }

  /// Refuses the first bad reward or duration.
  static void check(std::span<const double> rewards, std::span<const double> durations) {
    if (!durations.empty() && durations.size() != rewards.size())
      refuse("Give one duration for each reward.");
    if (const auto bad = first_outside(rewards, -kLargestReward, kLargestReward); bad < rewards.size()) {
      refuse("The reward at index ", bad, " is ", rewards[bad], ". Rewards must be finite, and at most ",
             kLargestReward, " in size. ", kNothingTaken);
    }
    if (const auto bad = first_outside(durations, 0, kLargestReward); bad < durations.size()) {
      refuse("The duration at index ", bad, " is ", durations[bad],
             ". Durations must be finite and not negative. ", kNothingTaken);
    }
  }

  /// Whether any step had a duration other than 1.
  [[nodiscard]] bool timed() const { return timed_; }

  /// How often the steps broke off, at a gap or at the end of a merged stream.
  struct Gaps {
    std::uint64_t all = 0;
    /// Those after a step that took no time, as within an episode.
    std::uint64_t midway = 0;
  };
  [[nodiscard]] const Gaps& gaps() const { return gaps_; }

  /// Marks a gap: later rewards do not count towards earlier steps.
  void reset_trace() {
    settle();
    weigher_.reset_trace();
    count_gap(std::exchange(last_duration_, kNoStep));
  }

  /// Pools the steps of an independent stream with the same weighing and size.
  void merge(const Stream& other) {
    const Reading reading = other.read();
    timed_ = timed_ || other.timed_;
    gaps_ = {.all = gaps_.all + other.gaps_.all, .midway = gaps_.midway + other.gaps_.midway};
    count_gap(other.last_duration_);
    merged_spectrum_.absorb(reading.spectrum);
    merged_.resize(2 * kBatches, {.sums = Table<double>(reading.trace.size())});
    for (const Batch& batch : reading.batches) {
      merged_.push_back(batch);
      join_shortest(merged_);
    }
  }

  [[nodiscard]] std::uint64_t steps() const {
    std::uint64_t total = (closed_.size() * batch_length_) + open_.steps + tape_.length;
    for (const Batch& batch : merged_) total += batch.steps;
    return total;
  }

  [[nodiscard]] const Weighing& weighing() const { return weigher_.weighing(); }
  [[nodiscard]] const StepShape& shape() const { return tape_.shape; }

  struct Reading {
    std::vector<Batch> batches;
    std::vector<double> trace;
    Spectrum spectrum;
  };

  /// The batches and the trace, with every step so far.
  [[nodiscard]] Reading read() const {
    Weigher weigher = weigher_;
    Tape tape = tape_;
    Batch last = open_;
    weigher.settle(tape, tape.length, last);
    weigher.close_batch(last);
    Reading reading{closed_, {weigher.trace().begin(), weigher.trace().end()}, weigher.spectrum()};
    reading.spectrum.absorb(merged_spectrum_);
    if (last.steps > 0) reading.batches.push_back(std::move(last));
    std::ranges::copy_if(merged_, std::back_inserter(reading.batches), &Batch::steps);
    return reading;
  }

  void members(auto& visit) {
    visit(tape_, weigher_, closed_, merged_, merged_spectrum_, open_, block_, batch_length_, timed_);
    visit(gaps_, last_duration_);
  }

 protected:
  static constexpr const char* kNothingTaken = "No step of this call was taken.";

  /// The index of the first value out of range, or the size if there is none.
  static std::size_t first_outside(std::span<const double> values, double lowest, double highest) {
    const auto bad = [=](double value) {
      return !(std::isgreaterequal(value, lowest) && std::islessequal(value, highest));
    };
    // Counting vectorises, where searching does not.
    return std::ranges::count_if(values, bad) == 0 ? values.size()
                                                   : std::ranges::find_if(values, bad) - values.begin();
  }

  /// Takes checked steps; fill(tape, index on the tape, index in this call, count) writes their scores.
  /// `durations` may be empty.
  void add(std::span<const double> rewards, std::span<const double> durations, auto fill) {
    timed_ = timed_ || first_outside(durations, 1, 1) < durations.size();
    for (std::size_t done = 0; done < rewards.size();) {
      const std::size_t room = std::min<std::uint64_t>(block_, batch_length_ - open_.steps) - tape_.length;
      const std::size_t count = std::min(room, rewards.size() - done);
      const std::size_t first = tape_.extend(count);
      std::copy_n(&rewards[done], count, &tape_.rewards[first]);
      if (durations.empty()) {
        std::fill_n(&tape_.durations[first], count, 1.0);
      } else {
        std::copy_n(&durations[done], count, &tape_.durations[first]);
      }
      fill(tape_, first, done, count);
      done += count;
      last_duration_ = tape_.durations[first + count - 1];
      if (count == room) settle();
    }
  }

 private:
  static constexpr double kNoStep = -1;

  void count_gap(double last_duration) {
    gaps_.all += last_duration == kNoStep ? 0 : 1;
    gaps_.midway += last_duration == 0 ? 1 : 0;
  }

  void settle() {
    weigher_.settle(tape_, tape_.length, open_);
    if (open_.steps < batch_length_) return;
    weigher_.close_batch(open_);
    closed_.push_back(std::move(open_));
    open_ = weigher_.open_batch();
    if (closed_.size() < 2 * kBatches) return;
    halve(closed_);
    batch_length_ *= 2;
  }

  /// Joins neighbours, so that half as many batches are left.
  void halve(std::vector<Batch>& batches) const {
    std::vector<Batch> joined;
    for (std::size_t k = 0; k < batches.size(); k += 2) {
      joined.push_back(std::move(batches[k]));
      if (k + 1 < batches.size()) joined.back().absorb(batches[k + 1], weigher_.weighing());
    }
    batches = std::move(joined);
  }

  /// Joins the two neighbours with the fewest steps. A short stream's batches are alike, and would hide the
  /// spread if they were dealt out.
  void join_shortest(std::vector<Batch>& batches) const {
    auto best = batches.begin();
    for (auto first = best; first + 1 < batches.end(); ++first) {
      if (first[0].steps + first[1].steps < best[0].steps + best[1].steps) best = first;
    }
    best->absorb(best[1], weigher_.weighing());
    batches.erase(best + 1);
  }

  Tape tape_;
  Weigher weigher_;
  std::vector<Batch> closed_, merged_;
  Spectrum merged_spectrum_;
  Batch open_;
  std::size_t block_ = 1;
  std::uint64_t batch_length_ = 1;
  bool timed_ = false;
  Gaps gaps_;
  /// Of the last step since a gap.
  double last_duration_ = kNoStep;
};

}  // namespace steadygrad
