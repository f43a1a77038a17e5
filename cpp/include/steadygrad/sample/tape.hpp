#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "steadygrad/core/memory.hpp"

namespace steadygrad {

/// What each step puts on a tape.
struct StepShape {
  /// The length of a score: the cells of the tables, or else the parameters.
  std::size_t size = 0;
  /// A step's score is a unit vector for each of this many cells: 1, or 2 for a controller.
  int cells = 0;
  /// Or the step carries its score in full.
  bool scores = false;
  /// Or a network works the score out, from this many numbers.
  std::size_t record = 0;
  bool durations = false;
  /// Signals for the spectrum, where the sampler gives its own: 0, or all of them.
  std::size_t probes = 0;
  /// Whether steps carry their rewards. Without them a step is one number, which is quickest.
  bool rewards = true;
};

/// For steps that carry a label in place of a cell and a reward: what each label stands for.
struct Legend {
  Table<std::uint32_t> cells;
  Table<double> rewards;
  /// How many cells there are.
  std::size_t size = 0;
};

/// What a sampler can tell of its steps beside the tape.
struct Diary {
  /// The rewards as they were paid, if the tape has a critic's residuals in their place. The reader clears
  /// it.
  std::vector<double> rewards;
  /// For a critic to learn from, by time, row and lane: the state entered, its observation's first row, the
  /// reward and the duration. `room` more times are wanted.
  std::vector<double> path;
  std::size_t room = 0;

  void members(auto& visit) { visit(rewards, path, room); }
};

/// Steps that have been sampled but not yet weighed. Step t of a lane has the index t * lanes + lane.
struct Tape {
  StepShape shape;
  std::size_t lanes = 1;
  std::size_t length = 0;
  Table<double> rewards, durations;
  Table<std::uint32_t> cells, second_cells;
  Table<double> scores, probes;
  /// shape.record * lanes numbers for each t, in whatever order the sampler likes.
  Table<float> records;
  /// The sampler's, if it has one. It is not part of the saved state.
  const Legend* legend = nullptr;
  /// Nor is this, which is set only while someone reads it.
  Diary* diary = nullptr;

  [[nodiscard]] double reward(std::size_t step) const {
    return legend != nullptr ? legend->rewards[cells[step]] : rewards[step];
  }
  [[nodiscard]] std::uint32_t cell(std::size_t step) const {
    return legend != nullptr ? legend->cells[cells[step]] : cells[step];
  }

  /// Makes room for more steps, and returns the index of the first.
  std::size_t extend(std::size_t steps) {
    const std::size_t first = length * lanes;
    length += steps;
    each_column([&](auto& column, std::size_t width) {
      if (column.size() < length * width) column.resize(length * width);
    });
    return first;
  }

  void drop_oldest(std::size_t steps) {
    length -= steps;
    each_column([&](auto& column, std::size_t width) {
      std::copy_n(column.data() + (steps * width), length * width, column.data());
    });
  }

  void release_spare_memory() {
    each_column([&](auto& column, std::size_t width) {
      column.resize(length * width);
      column.shrink_to_fit();
    });
  }

  void members(auto& visit) {
    visit(shape.size, shape.cells, shape.scores, shape.record, shape.durations, shape.rewards, lanes, length);
    visit(rewards, durations, cells, second_cells, scores, records, shape.probes, probes);
  }

 private:
  void each_column(auto visit) {
    if (shape.rewards) visit(rewards, lanes);
    if (shape.durations) visit(durations, lanes);
    if (shape.cells >= 1) visit(cells, lanes);
    if (shape.cells == 2) visit(second_cells, lanes);
    if (shape.scores) visit(scores, lanes * shape.size);
    if (shape.probes > 0) visit(probes, lanes * shape.probes);
    if (shape.record > 0) visit(records, lanes * shape.record);
  }
};

}  // namespace steadygrad
