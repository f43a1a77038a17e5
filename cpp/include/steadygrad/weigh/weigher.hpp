// Turns a tape into the sums of a batch, and carries what the next block needs.
#pragma once

#include <Eigen/Core>
#include <span>

#include "steadygrad/sample/sampler.hpp"
#include "steadygrad/weigh/batch.hpp"
#include "steadygrad/weigh/kernel.hpp"
#include "steadygrad/weigh/signals.hpp"
#include "steadygrad/weigh/trace.hpp"

namespace steadygrad {

class Weigher {
 public:
  Weigher() = default;

  Weigher(Weighing weighing, const StepShape& shape, std::size_t lanes, bool keep_trace)
      : weighing_(std::move(weighing)), size_(shape.size * weighing_.width()) {
    weighing_.check();
    if (!shape.rewards && weighing_.channels.back().signal != Signal::kVisit) {
      refuse("Steps that carry no rewards need their visits counted, in the last channel.");
    }
    if (keep_trace) trace_ = Trace(lanes, size_);
    // Steps that hit one cell in a row would each wait for the last, so a small table comes in copies.
    if (shape.cells > 0 && size_ <= kLargestCopied) copies_ = kCopies;
  }

  [[nodiscard]] const Weighing& weighing() const { return weighing_; }
  [[nodiscard]] const Spectrum& spectrum() const { return spectrum_; }
  void reset_spectrum() { spectrum_ = {}; }

  /// The paper's z for each lane, laid out like `Batch::sums`. Empty if steps are held back instead.
  [[nodiscard]] std::span<const double> trace() const { return trace_.values(); }
  void reset_trace() { trace_.reset(); }

  /// The first batch's baseline. It has no weight in the later ones.
  void guess_average(double reward) {
    average_ = reward;
    elapsed_ = 1e-100;
  }

  [[nodiscard]] Batch open_batch() const {
    return {.sums = Table<double>(copies_ * size_), .baseline = average_};
  }

  /// Adds the oldest `steps` steps of each lane to a batch, and drops them. With a trace that must be all.
  void settle(Tape& tape, std::size_t steps, Batch& batch, const PullBack* network = nullptr) {
    if (steps == 0) return;
    if (!tape.shape.rewards && tape.legend == nullptr) {
      count_visits(tape, steps, batch);
      return;
    }
    if (weighing_.baseline && elapsed_ == 0 && batch.steps == 0) batch.baseline = first_guess(tape);
    with_kernel(weighing_, tape, batch.baseline, [&](const auto& kernel) {
      if (network != nullptr) {
        add_network(kernel, tape, steps, batch, *network);
      } else if (tape.shape.scores) {
        add_scores(kernel, tape, steps, batch);
      } else {
        add_cells(kernel, tape.cells.data(), steps, batch, true);
        if (tape.shape.cells == 2) add_cells(kernel, tape.second_cells.data(), steps, batch, false);
      }
      trace_.extend(kernel.decay, tape, steps);
    });
    add_totals(tape, steps * tape.lanes, batch);
    if (weighing_.spectrum) measure(tape, steps, batch.baseline, weighing_, spectrum_);
    tape.drop_oldest(steps);
  }

  void close_batch(Batch& batch, const Legend* legend = nullptr) {
    for (std::size_t copy = 1; copy < copies_; ++copy) {
      flat(batch.sums.data(), size_) += flat(&batch.sums[copy * size_], size_);
    }
    batch.sums.resize(size_);
    if (legend != nullptr) translate(batch, *legend);
    batch.sums.shrink_to_fit();
    scratch_ = {};
    if (!weighing_.baseline || batch.duration == 0) return;
    if (elapsed_ == 0) average_ = batch.baseline;
    elapsed_ += batch.duration;
    average_ += batch.excess / elapsed_;
  }

  void members(auto& visit) { visit(weighing_, size_, copies_, trace_, spectrum_, average_, elapsed_); }

 private:
  static constexpr std::size_t kCopies = 8;
  static constexpr std::size_t kLargestCopied = 256;

  static Eigen::Map<Eigen::ArrayXd> flat(double* data, std::size_t size) {
    return {data, static_cast<Eigen::Index>(size)};
  }

  /// Any value is unbiased; one on the rewards' scale keeps a large offset from costing precision.
  static double first_guess(const Tape& tape) {
    return !tape.shape.durations || tape.durations[0] == 1 ? tape.reward(0) : 0;
  }

  /// What to do with a lane's discounted total, once a block is done.
  template <class K>
  auto pay_trace(const K& kernel, Batch& batch, bool wanted) {
    using Vector = typename K::Vector;
    return [this, &kernel, &batch, wanted](std::size_t lane, const Vector& total) {
      if (wanted) trace_.pay(lane, Vector(kernel.first_lag * total), batch.sums.data());
    };
  }

  template <class K>
  void add_cells(const K& kernel, const std::uint32_t* cells, std::size_t steps, Batch& batch,
                 bool pays_trace) {
    using Vector = typename K::Vector;
    const auto add = [cells, sums = batch.sums.data(), stride = copies_ > 1 ? size_ : 0](
                         std::size_t step, std::size_t copy, const Vector& weight) {
      Eigen::Map<Vector>(sums + (copy * stride) + (std::size_t{cells[step]} * weight.size())) += weight;
    };
    kernel.backwards(steps, add, pay_trace(kernel, batch, pays_trace));
  }

  template <class K>
  void add_scores(const K& kernel, const Tape& tape, std::size_t steps, Batch& batch) {
    const auto add = [&](std::size_t step, std::size_t /*copy*/, const typename K::Vector& weight) {
      add_score(tape, step, weight, batch.sums.data());
    };
    kernel.backwards(steps, add, pay_trace(kernel, batch, true));
  }

  template <class K>
  void add_network(const K& kernel, const Tape& tape, std::size_t steps, Batch& batch,
                   const PullBack& network) {
    using Vector = typename K::Vector;
    scratch_.resize(steps * tape.lanes * weighing_.width());
    const auto keep = [weights = scratch_.data()](std::size_t step, std::size_t /*copy*/,
                                                  const Vector& weight) {
      Eigen::Map<Vector>(weights + (step * weight.size())) = weight;
    };
    kernel.backwards(steps, keep, pay_trace(kernel, batch, false));
    network.add(tape, steps, scratch_, weighing_.channels.size(), weighing_.width(), batch.sums);
  }

  /// All that can be done with steps that have neither rewards nor a legend.
  void count_visits(Tape& tape, std::size_t steps, Batch& batch) const {
    double* const visits = batch.sums.data();
    const std::size_t count = steps * tape.lanes;
    const std::size_t stride = copies_ > 1 ? size_ : 0;
    for (int column = 0; column < tape.shape.cells; ++column) {
      const std::uint32_t* const cells = (column == 0 ? tape.cells : tape.second_cells).data();
#pragma GCC unroll 8
      for (std::size_t step = 0; step < count; ++step) visits[((step % kCopies) * stride) + cells[step]] += 1;
    }
    add_totals(tape, count, batch);
    tape.drop_oldest(steps);
  }

  /// From sums by label to sums by cell. The visits to each label give the total reward.
  void translate(Batch& batch, const Legend& legend) const {
    const std::size_t width = weighing_.width();
    Table<double> sums(legend.size * width);
    for (std::size_t label = 0; label < legend.cells.size(); ++label) {
      double* const from = &batch.sums[label * width];
      flat(&sums[legend.cells[label] * width], width) += flat(from, width);
      batch.excess += from[weighing_.channels.size() - 1] * (legend.rewards[label] - batch.baseline);
    }
    batch.sums = std::move(sums);
  }

  static void add_totals(Tape& tape, std::size_t count, Batch& batch) {
    const auto rewards = flat(tape.rewards.data(), tape.shape.rewards ? count : 0);
    batch.steps += count;
    if (tape.shape.durations) {
      batch.duration += flat(tape.durations.data(), count).sum();
      batch.excess += (rewards - batch.baseline * flat(tape.durations.data(), count)).sum();
    } else {
      batch.duration += static_cast<double>(count);
      if (tape.shape.rewards) batch.excess += (rewards - batch.baseline).sum();
    }
  }

  Weighing weighing_;
  std::size_t size_ = 0;
  std::size_t copies_ = 1;
  Trace trace_;
  Spectrum spectrum_;
  double average_ = 0;
  double elapsed_ = 0;
  Table<double> scratch_;
};

}  // namespace steadygrad
