// Draws the observation, the action and the transition in turn. It suits any finite model and policy.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "steadygrad/finite/policy.hpp"
#include "steadygrad/finite/sampler.hpp"

namespace steadygrad {

/// The alias tables that do not depend on the policy. Build them once for a model.
struct ModelTables {
  ModelTables(std::shared_ptr<const FiniteModel> source, bool is_chain)
      : model(std::move(source)),
        moves(alias_table(
            model->parts().transitions,
            [&](int entry) -> std::uint32_t {
              return is_chain ? entry : model->parts().transitions.innerIndexPtr()[entry];
            },
            [&](int entry) { return model->parts().rewards[entry]; })),
        observations(alias_table(model->parts().observations)),
        start(alias_table(model->parts().start)) {}

  std::shared_ptr<const FiniteModel> model;
  /// The state entered, or for a Markov chain the stored entry; and the reward.
  AliasTable<std::uint32_t, double> moves;
  AliasTable<std::uint32_t> observations, start;
};

class StepwiseSampler final : public FiniteSampler {
 public:
  /// With a critic's `values` of the states, `sample` gives reward + V(next) - V(now) for each reward.
  StepwiseSampler(std::shared_ptr<const ModelTables> tables, const TablePolicy& policy,
                  std::vector<double> values = {})
      : tables_(std::move(tables)),
        model_(tables_->model.get()),
        is_chain_(policy.is_chain()),
        values_(std::move(values)) {
    if (!values_.empty() && std::cmp_not_equal(values_.size(), model_->states())) {
      refuse("Give a value for each state.");
    }
    policy.check_against(*model_);
    actions_ = alias_table(policy.actions);
    memory_ = alias_table(policy.memory);
    nodes_ = policy.memory.cols();
    shape_ = {.size = policy.cells(*model_), .cells = policy.has_memory() ? 2 : 1};
  }

  [[nodiscard]] StepShape shape() const override { return shape_; }
  [[nodiscard]] std::size_t best_lanes() const override { return 64; }
  [[nodiscard]] std::uint32_t state(const Chains& chains) const override { return chains.position[0]; }

  void start(Chains& chains) const override {
    chains.position.resize(3 * chains.lanes);
    const Work work(chains, chains.lanes);
    for (std::size_t lane = 0; lane < chains.lanes; ++lane) restart(work, lane, chains.random());
  }

  void sample(Chains& chains, std::size_t steps, Tape& tape) const override {
    Work work(chains, tape.lanes);
    std::vector<double> before(values_.empty() ? 0 : tape.lanes);
    for (std::size_t t = 0, first = tape.extend(steps); t < steps; ++t, first += tape.lanes) {
      for (std::size_t lane = 0; lane < before.size(); ++lane) before[lane] = values_[work.states[lane]];
      step(chains.random, work, tape, first);
      double* const rewards = &tape.rewards[first];
      if (tape.diary != nullptr) note(work, rewards, *tape.diary);
      for (std::size_t lane = 0; lane < before.size(); ++lane) {
        rewards[lane] += values_[work.states[lane]] - before[lane];
      }
    }
  }

  void follow(Chains& chain, std::span<std::uint32_t> states, Tape& tape) const override {
    Work work(chain, 1);
    for (std::size_t index = tape.extend(states.size()); std::uint32_t& left : states) {
      left = state(chain);
      step(chain.random, work, tape, index++);
    }
  }

 private:
  /// The lanes' positions, and what passes from one phase of a step to the next.
  struct Work {
    Work(Chains& chains, std::size_t count)
        : lanes(count),
          states(chains.position.data()),
          views(states + chains.lanes),
          nodes(views + chains.lanes),
          randoms(5 * count),
          choices(count),
          restarting(count),
          sights(count),
          moves(count) {}

    std::size_t lanes;
    /// A view is the row that the observation is drawn from; nodes are a controller's.
    std::uint32_t *states, *views, *nodes;
    std::vector<std::uint64_t> randoms;
    std::vector<std::uint32_t> choices, restarting;
    std::vector<const AliasTable<std::uint32_t>::Slot*> sights;
    std::vector<const AliasTable<std::uint32_t, double>::Slot*> moves;
  };

  /// The path has two rows: the state entered, and the reward.
  void note(const Work& work, const double* rewards, Diary& diary) const {
    if (!values_.empty()) diary.rewards.insert(diary.rewards.end(), rewards, rewards + work.lanes);
    if (diary.room == 0) return;
    --diary.room;
    diary.path.insert(diary.path.end(), work.states, work.states + work.lanes);
    diary.path.insert(diary.path.end(), rewards, rewards + work.lanes);
  }

  /// Each phase finds all the lanes' slots before it reads any, so that their cache misses overlap.
  void step(Random& random, Work& work, Tape& tape, std::size_t first) const {
    const std::size_t draws = (is_chain_ ? 1 : 3) + (nodes_ > 0 ? 1 : 0) + (model_->restarts() ? 1 : 0);
    random.fill({work.randoms.data(), draws * work.lanes});
    std::size_t used = 0;
    const auto fresh = [&] { return &work.randoms[work.lanes * used++]; };
    if (!is_chain_) {
      observe(work, fresh());
      if (nodes_ > 0) choose<true>(work, fresh(), &tape.second_cells[first]);
      choose<false>(work, fresh(), &tape.cells[first]);
    }
    const std::size_t restarts = model_->restarts() ? pick_restarts(work, fresh()) : 0;
    move(work, fresh(), &tape.rewards[first], &tape.cells[first]);
    for (std::size_t k = 0; k < restarts; ++k) restart(work, work.restarting[k], random());
  }

  void observe(Work& work, const std::uint64_t* randoms) const {
    const auto table = tables_->observations.reader();
    const std::size_t lanes = work.lanes;
    for (std::size_t lane = 0; lane < lanes; ++lane)
      __builtin_prefetch(work.sights[lane] = table.find(work.views[lane], randoms[lane]));
    for (std::size_t lane = 0; lane < lanes; ++lane)
      work.choices[lane] = work.sights[lane]->outcome(randoms[lane]);
  }

  /// Draws a controller's next node, or the action, in the row that the last choice names.
  template <bool kNode>
  void choose(Work& work, const std::uint64_t* randoms, std::uint32_t* cells) const {
    const auto table = (kNode ? memory_ : actions_).reader();
    const std::uint32_t observations = model_->observations();
    const std::uint32_t columns = kNode ? nodes_ : model_->actions();
    const std::uint32_t first_cell = kNode ? 0 : nodes_ * observations * nodes_;
    for (std::size_t lane = 0, lanes = work.lanes; lane < lanes; ++lane) {
      const std::uint32_t row = (kNode ? work.nodes[lane] * observations : 0) + work.choices[lane];
      const std::uint32_t choice = table.find(row, randoms[lane])->outcome(randoms[lane]);
      work.choices[lane] = choice;
      cells[lane] = first_cell + (row * columns) + choice;
      if (kNode) work.nodes[lane] = choice;
    }
  }

  /// Lists the lanes whose step ends in a restart, without a branch, and returns how many.
  std::size_t pick_restarts(Work& work, const std::uint64_t* randoms) const {
    const double* const chances = model_->parts().restart.data();
    std::size_t count = 0;
    for (std::size_t lane = 0, lanes = work.lanes; lane < lanes; ++lane) {
      work.restarting[count] = lane;
      count += static_cast<double>(randoms[lane] >> 11U) * 0x1p-53 < chances[work.states[lane]] ? 1 : 0;
    }
    return count;
  }

  void move(Work& work, const std::uint64_t* randoms, double* rewards, std::uint32_t* cells) const {
    const auto table = tables_->moves.reader();
    const std::size_t lanes = work.lanes;
    const std::uint32_t states = model_->states();
    const std::uint32_t views_per_action = model_->view_after(1, 0);
    const int* const entered = is_chain_ ? model_->parts().transitions.innerIndexPtr() : nullptr;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      __builtin_prefetch(work.moves[lane] =
                             table.find((work.choices[lane] * states) + work.states[lane], randoms[lane]));
    }
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      std::uint32_t target = work.moves[lane]->outcome(randoms[lane]);
      rewards[lane] = work.moves[lane]->outcome<1>(randoms[lane]);
      if (entered != nullptr) target = entered[cells[lane] = target];
      work.states[lane] = target;
      work.views[lane] = (work.choices[lane] * views_per_action) + target;
    }
  }

  void restart(const Work& work, std::size_t lane, std::uint64_t random) const {
    work.states[lane] = tables_->start.draw(0, random);
    work.views[lane] = model_->view_at_start(static_cast<int>(work.states[lane]));
    work.nodes[lane] = 0;
  }

  std::shared_ptr<const ModelTables> tables_;
  const FiniteModel* model_;
  bool is_chain_;
  std::vector<double> values_;
  AliasTable<std::uint32_t> actions_, memory_;
  std::uint32_t nodes_ = 0;
  StepShape shape_;
};

}  // namespace steadygrad
