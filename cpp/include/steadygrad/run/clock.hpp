// An episode takes one unit of time, at its last step, which so costs a whole average return. Under a time
// limit that cost falls due whatever the policy does, and drowns all else in a discounted sum. Letting the
// unit pass evenly up to the limit removes that noise. Each episode still takes one unit, so the average
// reward and its true gradient stay as they are.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace steadygrad {

/// Learns the time limit from the episodes: it is their greatest length, once that has recurred.
class EpisodeClock {
 public:
  /// Rewrites whole rows of durations. It leaves alone a system whose durations are not all 0 or 1.
  void spread(std::span<double> durations, std::size_t lanes) {
    ages_.resize(lanes);
    passed_.resize(lanes);
    for (std::size_t step = 0; step < durations.size() && !retired_;) {
      for (std::size_t lane = 0; lane < lanes; ++lane) tick(durations[step++], ++ages_[lane], passed_[lane]);
    }
  }

  void members(auto& visit) { visit(ages_, passed_, longest_, recurrences_, retired_); }

 private:
  /// Shorter episodes make little noise.
  static constexpr std::uint64_t kShortest = 8, kRecurrences = 3;

  void tick(double& duration, std::uint64_t& age, double& passed) {
    if (age > longest_) {
      longest_ = age;
      recurrences_ = 0;
    }
    if (duration == 1) {
      recurrences_ += age == longest_ ? 1 : 0;
      duration -= passed;
      age = 0;
      passed = 0;
    } else if (duration != 0) {
      retired_ = true;
    } else if (recurrences_ >= kRecurrences && longest_ >= kShortest) {
      const double share = static_cast<double>(age) / static_cast<double>(longest_);
      duration = share > passed ? share - passed : 0;
      passed += duration;
    }
  }

  std::vector<std::uint64_t> ages_;
  std::vector<double> passed_;
  std::uint64_t longest_ = 0, recurrences_ = 0;
  bool retired_ = false;
};

}  // namespace steadygrad
