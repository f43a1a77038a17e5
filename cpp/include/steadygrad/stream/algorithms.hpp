// The two streaming estimators. Each checks a whole call before it takes any step of it.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "steadygrad/stream/stream.hpp"

namespace steadygrad {

/// Algorithm 1: each step brings the score of its transition.
class Mcg : public Stream {
 public:
  Mcg() = default;
  Mcg(const Weighing& weighing, std::size_t parameters) : Stream(weighing, parameters, true) {}

  /// `scores` has a row for each reward. `durations` may be empty.
  void update(std::span<const double> scores, std::span<const double> rewards,
              std::span<const double> durations) {
    const std::size_t size = shape().size;
    if (scores.size() != rewards.size() * size) refuse("Give a score of ", size, " numbers for each reward.");
    check(rewards, durations);
    if (const auto bad = first_outside(scores, -kLargestScore, kLargestScore); bad < scores.size()) {
      refuse("The score at index ", bad / size, " holds ", scores[bad], " for parameter ", bad % size,
             ". Scores must be finite, and at most ", kLargestScore, " in size. ", kNothingTaken);
    }
    add(rewards, durations, [&](Tape& tape, std::size_t to, std::size_t from, std::size_t count) {
      std::copy_n(&scores[from * size], count * size, &tape.scores[to * size]);
    });
  }

 private:
  static constexpr double kLargestScore = 1e30;
};

/// Algorithm 2 for a policy that is a table: a step costs the same for any number of parameters.
class Pomdpg : public Stream {
 public:
  Pomdpg() = default;

  /// `probabilities` is row-major (observation, action).
  Pomdpg(const Weighing& weighing, std::vector<double> probabilities, std::size_t actions)
      : Stream(weighing, probabilities.size(), false),
        probabilities_(std::move(probabilities)),
        observations_(probabilities_.size() / actions),
        actions_(actions) {}

  /// `durations` and the `logged` probabilities of the actions may be empty.
  void update(std::span<const std::int64_t> observations, std::span<const std::int64_t> actions,
              std::span<const double> rewards, std::span<const double> durations,
              std::span<const double> logged) {
    if (observations.size() != rewards.size() || actions.size() != rewards.size()) {
      refuse("Give one observation and one action for each reward.");
    }
    check(rewards, durations);
    for (std::size_t step = 0; step < rewards.size(); ++step)
      check_step(step, observations[step], actions[step]);
    check_logged(logged, rewards.size(),
                 [&](std::size_t step) { return probabilities_[cell(observations[step], actions[step])]; });
    add(rewards, durations, [&](Tape& tape, std::size_t to, std::size_t from, std::size_t count) {
      for (std::size_t k = 0; k < count; ++k)
        tape.cells[to + k] = cell(observations[from + k], actions[from + k]);
    });
  }

  /// Refuses a log whose probabilities are not `policy(step)`, up to the rounding that logs have.
  static void check_logged(std::span<const double> logged, std::size_t steps, auto policy) {
    if (!logged.empty() && logged.size() != steps) refuse("Give one probability for each reward.");
    for (std::size_t step = 0; step < logged.size(); ++step) {
      if (std::abs(logged[step] - policy(step)) <= 6e-4 + (1e-3 * policy(step))) continue;
      refuse("At index ", step, " the log gives the action probability ", logged[step],
             ", but this policy gives it ", policy(step),
             ". Pass the policy that wrote the log, with at least three decimals. ", kNothingTaken);
    }
  }

  void members(auto& visit) {
    Stream::members(visit);
    visit(probabilities_, observations_, actions_);
  }

 private:
  [[nodiscard]] std::uint32_t cell(std::uint64_t observation, std::uint64_t action) const {
    return static_cast<std::uint32_t>((observation * actions_) + action);
  }

  void check_step(std::size_t step, std::int64_t observation, std::int64_t action) const {
    const auto check_range = [step](const char* name, std::int64_t value, std::uint64_t count) {
      if (value >= 0 && std::cmp_less(value, count)) return;
      refuse("The ", name, " at index ", step, " is ", value, ". It must be from 0 to ", count - 1, ". ",
             kNothingTaken);
    };
    check_range("observation", observation, observations_);
    check_range("action", action, actions_);
    if (probabilities_[cell(observation, action)] > 0) return;
    refuse("The action at index ", step, " is ", action, ", which this policy never takes on observation ",
           observation, ". Pass the policy that chose the actions. ", kNothingTaken);
  }

  std::vector<double> probabilities_;
  std::uint64_t observations_ = 0, actions_ = 0;
};

}  // namespace steadygrad
