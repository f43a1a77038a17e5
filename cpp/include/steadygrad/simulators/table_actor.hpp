// Policies on finite spaces, for any environment.
#pragma once

#include <bit>

#include "steadygrad/simulators/actor.hpp"
#include "steadygrad/simulators/noise.hpp"

namespace steadygrad {

/// Row-major, with a distribution in each row.
struct Choices {
  std::vector<double> probabilities;
  std::size_t columns = 0;
};

/// Steps become cells, numbered as in `TablePolicy`.
class TableActor final : public Actor {
 public:
  /// `memory` is a controller's table, or empty.
  TableActor(const EnvironmentShape& environment, const Choices& actions, const Choices& memory)
      : observations_(environment.observations), actions_(cumulative(actions)), memory_(cumulative(memory)) {}

  [[nodiscard]] StepShape shape() const override {
    return {.size = memory_.probabilities.size() + actions_.probabilities.size(),
            .cells = memory_.columns > 0 ? 2 : 1};
  }

  void act(const Lanes& lanes, Chains& chains, Tape& tape, std::size_t time,
           Scratch& scratch) const override {
    const std::size_t count = lanes.count;
    scratch.reserve(count, count);
    double* const draws = scratch.doubles.data();
    std::uint32_t* const cells = &tape.cells[time * count];
    if (!packets::all_within(lanes.observations, count, 0, static_cast<double>(observations_ - 1)) ||
        !to_indices(lanes.observations, cells, count)) {
      for (std::size_t i = 0; i < count; ++i) checked_index(lanes.observations[i], observations_);
    }
    if (memory_.columns > 0) {
      draw_uniform(chains.random, draws, count);
      for (std::size_t i = 0; i < count; ++i) {
        const std::size_t row = ((chains.position[i] * observations_) + cells[i]) * memory_.columns;
        cells[i] = chains.position[i] = choose(memory_, row, draws[i]);
        tape.second_cells[(time * count) + i] = row + cells[i];
      }
    }
    draw_uniform(chains.random, draws, count);
    const auto take = [&, first = static_cast<std::uint32_t>(memory_.probabilities.size()),
                       columns = static_cast<std::int32_t>(actions_.columns)](auto action_for) {
      packets::each(count, [&](std::size_t i) {
        const std::int32_t row = static_cast<std::int32_t>(cells[i]) * columns;
        const std::int32_t action = action_for(row, draws[i]);
        lanes.actions[i] = action;
        cells[i] = first + row + action;
      });
    };
    if (actions_.columns == 2) {
      take([bounds = actions_.probabilities.data()](std::int32_t row, double u) { return bounds[row] <= u; });
    } else {
      take([&](std::int32_t row, double u) { return choose(actions_, row, u); });
    }
  }

 private:
  static Choices cumulative(Choices table) {
    for (std::size_t row = 0; row < table.probabilities.size(); row += table.columns) {
      double* const sums = &table.probabilities[row];
      for (std::size_t k = 1; k < table.columns; ++k) sums[k] += sums[k - 1];
      for (std::size_t k = 0; k < table.columns; ++k) sums[k] /= sums[table.columns - 1];
    }
    return table;
  }

  /// False if some are not whole.
  static bool to_indices(const double* values, std::uint32_t* indices, std::size_t count) {
    std::size_t whole = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const auto index = static_cast<std::int32_t>(values[i]);
      indices[i] = index;
      whole += index == values[i] ? 1 : 0;
    }
    return whole == count;
  }

  /// A binary search without branches.
  static std::uint32_t choose(const Choices& table, std::size_t row, double u) {
    const double* const bounds = &table.probabilities[row];
    std::size_t first = 0;
    for (std::size_t left = table.columns; left > 1; left -= left / 2) {
      first += bounds[first + (left / 2) - 1] <= u ? left / 2 : 0;
    }
    return first;
  }

  std::size_t observations_;
  Choices actions_, memory_;
};

/// A table whose actions the environment can rule out step by step. The score then depends on the mask, so
/// the sums are by logit, but for the last channel, which must be the one that counts visits.
class MaskedTableActor final : public Actor, public PullBack {
 public:
  MaskedTableActor(const EnvironmentShape& environment, std::vector<double> logits)
      : observations_(environment.observations), actions_(environment.actions), logits_(std::move(logits)) {}

  [[nodiscard]] StepShape shape() const override {
    return {.size = logits_.size(), .cells = 1, .record = actions_};
  }
  [[nodiscard]] const PullBack* pull_back() const override { return this; }

  void act(const Lanes& lanes, Chains& chains, Tape& tape, std::size_t time,
           Scratch& scratch) const override {
    constexpr double kNever = -std::numeric_limits<double>::infinity();
    scratch.reserve(actions_, 0);
    Eigen::ArrayXd& odds = scratch.doubles;
    for (std::size_t i = 0, step = time * lanes.count; i < lanes.count; ++i, ++step) {
      const std::size_t row = checked_index(lanes.observations[i], observations_) * actions_;
      double top = kNever;
      for (std::size_t a = 0; a < actions_; ++a) {
        odds[a] = lanes.allowed[(a * lanes.stride) + i] != 0 ? logits_[row + a] : kNever;
        top = std::max(top, odds[a]);
      }
      if (top == kNever) refuse_empty_mask();
      double total = 0;
      for (double& odd : odds) total += odd = std::exp(odd - top);
      const double u = uniform(chains.random) * total;
      std::size_t action = 0;
      double below = odds[0];
      while (below <= u) below += odds[++action];
      for (std::size_t a = 0; a < actions_; ++a) {
        tape.records[(step * actions_) + a] = static_cast<float>((a == action ? 1 : 0) - (odds[a] / total));
      }
      tape.cells[step] = row + action;
      lanes.actions[i] = static_cast<double>(action);
    }
  }

  void add(const Tape& tape, std::size_t steps, std::span<const double> weights, std::size_t channels,
           std::size_t width, std::span<double> sums) const override {
    for (std::size_t step = 0; step < steps * tape.lanes; ++step) {
      const std::size_t cell = tape.cells[step];
      for (std::size_t a = 0, logit = cell - (cell % actions_); a < actions_; ++a, ++logit) {
        const double slope = tape.records[(step * actions_) + a];
        for (std::size_t c = 0; c + 1 < channels; ++c)
          sums[(logit * width) + c] += slope * weights[(step * width) + c];
      }
      sums[(cell * width) + channels - 1] += 1;
    }
  }

 private:
  std::size_t observations_, actions_;
  std::vector<double> logits_;
};

}  // namespace steadygrad
