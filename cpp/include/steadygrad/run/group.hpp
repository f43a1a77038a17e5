// A group of chains is the unit of work. It is plain state, so any thread or machine can advance it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <utility>

#include "steadygrad/run/witness.hpp"
#include "steadygrad/weigh/weigher.hpp"

namespace steadygrad {

/// Hears how many steps were just sampled. It may throw, to end the run.
using Watcher = std::function<void(std::uint64_t)>;

inline constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

struct GroupPlan {
  std::uint64_t seed = 0;
  std::uint64_t stream = 0;
  std::size_t lanes = 1;
  /// Steps of each lane that count only towards the baseline and the trace.
  std::uint64_t warm_up = 0;
  /// No lane takes more steps than this.
  std::uint64_t limit = kUnlimited;
  /// This many lanes take one more step first, so that a run can have any total.
  std::size_t spare_steps = 0;
  /// Steps in a block; 0 picks a good number. It changes results only by rounding.
  std::size_t block = 0;
};

class Group {
 public:
  Group() = default;

  Group(const GroupPlan& plan, const Weighing& weighing, const StepShape& shape) : plan_(plan) {
    const std::size_t hold = steps_to_hold(weighing, shape, plan.limit);
    const bool keeps_trace = hold == kKeepTrace;
    hold_ = keeps_trace ? 0 : hold;
    weigher_ = Weigher(weighing, shape, plan.lanes, keeps_trace);
    tape_.shape = shape;
    tape_.lanes = plan.lanes;
    // Each block goes over the held steps, or over the trace, once more.
    const std::size_t step_bytes = plan.lanes * (16 + (sizeof(float) * shape.record));
    const std::size_t overhead = keeps_trace ? shape.size * weighing.width() : 2 * hold;
    if (plan.block == 0) plan_.block = std::max({kBlockBytes / step_bytes, overhead, std::size_t{1}});
  }

  /// Weighs the next `steps` steps of each lane. If the watcher throws, the same call carries on from there.
  Batch advance(const Sampler& sampler, std::uint64_t steps, const Watcher& watcher) {
    if (chains_.lanes == 0) start(sampler, watcher);
    tape_.legend = sampler.legend();
    if (!warm_) {
      if (plan_.warm_up > 0) weigh(sampler, plan_.warm_up, watcher);
      weigher_.reset_spectrum();
      warm_ = true;
    }
    return weigh(sampler, steps, watcher);
  }

  /// Before the first step: calls a witness, with this many rows in its sketch and times in its diary.
  void call_witness(std::size_t rows, std::size_t times) {
    witness_.diary.room = times;
    witness_.unpaid.resize(plan_.lanes);
    witness_.sketch.prepare(rows, tape_.shape.size, plan_.limit);
  }

  /// Before the first step: goes on from where another group's chains stand, with random numbers of its own.
  /// The two samplers must differ only in theta, and keep positions that do not depend on it.
  void take_over(const Group& earlier) {
    chains_ = earlier.chains_;
    chains_.random = Random(plan_.seed, plan_.stream);
    witness_.unpaid = earlier.witness_.unpaid;
    witness_.clock = earlier.witness_.clock;
  }

  void guess_average(double reward) { weigher_.guess_average(reward); }

  /// For a group that must wait its turn.
  void release_spare_memory() { tape_.release_spare_memory(); }

  /// Every step simulated so far, over all lanes.
  [[nodiscard]] std::uint64_t steps() const {
    return chains_.lanes == 0 ? 0 : (sampled_ * plan_.lanes) + plan_.spare_steps;
  }

  [[nodiscard]] const GroupPlan& plan() const { return plan_; }
  [[nodiscard]] const Weigher& weigher() const { return weigher_; }
  [[nodiscard]] const Witness& witness() const { return witness_; }

  void members(auto& visit) {
    visit(plan_, hold_, sampled_, chains_, tape_, weigher_, witness_, warm_, batch_, owed_);
  }

 private:
  static constexpr std::size_t kBlockBytes = std::size_t{1} << 18U;

  /// The most steps to sample before the watcher hears of them.
  [[nodiscard]] std::size_t slice() const { return std::max<std::size_t>(1, (1U << 14U) / plan_.lanes); }

  void start(const Sampler& sampler, const Watcher& watcher) {
    chains_.lanes = plan_.lanes;
    chains_.random = Random(plan_.seed, plan_.stream);
    sampler.start(chains_);
    if (plan_.spare_steps > 0) {
      Tape spare = tape_;
      spare.lanes = plan_.spare_steps;
      sampler.sample(chains_, 1, spare);
      watcher(plan_.spare_steps);
    }
  }

  Batch weigh(const Sampler& sampler, std::uint64_t steps, const Watcher& watcher) {
    if (owed_ == 0) {
      batch_ = weigher_.open_batch();
      owed_ = std::min(steps, plan_.limit - (sampled_ - tape_.length));
    }
    while (owed_ > 0) {
      const std::size_t block = std::min<std::uint64_t>(owed_, plan_.block);
      while (tape_.length < block + hold_ && sampled_ < plan_.limit) {
        const auto more =
            std::min<std::uint64_t>({block + hold_ - tape_.length, plan_.limit - sampled_, slice()});
        witness_.sample(sampler, chains_, more, tape_);
        sampled_ += more;
        watcher(more * plan_.lanes);
      }
      weigher_.settle(tape_, block, batch_, sampler.pull_back());
      owed_ -= block;
    }
    weigher_.close_batch(batch_, tape_.legend);
    return std::exchange(batch_, {});
  }

  GroupPlan plan_;
  std::size_t hold_ = 0;
  std::uint64_t sampled_ = 0;
  Chains chains_;
  Tape tape_;
  Weigher weigher_;
  Witness witness_;
  bool warm_ = false;
  /// The batch under way, and the steps of each lane that it still needs.
  Batch batch_;
  std::uint64_t owed_ = 0;
};

}  // namespace steadygrad
