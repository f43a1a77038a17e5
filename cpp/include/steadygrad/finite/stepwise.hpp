// Draws the observation, the action and the transition in turn. It suits any finite model and policy.
#pragma once

#include <memory>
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
  StepwiseSampler(std::shared_ptr<const ModelTables> tables, const TablePolicy& policy)
      : tables_(std::move(tables)), model_(tables_->model.get()), is_chain_(policy.is_chain()) {
    policy.check_against(*model_);
    actions_ = alias_table(policy.actions);
    memory_ = alias_table(policy.memory);
    nodes_ = policy.memory.cols();
    shape_ = {.size = policy.cells(*model_), .cells = policy.has_memory() ? 2 : 1};
  }

  [[nodiscard]] StepShape shape() const override { return shape_; }
  [[nodiscard]] std::size_t best_lanes() const override { return 64; }
  [[nodiscard]] std::uint32_t state(const Chains& chains) const override { return chains.position[kState]; }

  void start(Chains& chains) const override {
    chains.position.resize(chains.lanes * kFields);
    for (std::size_t lane = 0; lane < chains.lanes; ++lane) {
      restart(&chains.position[lane * kFields], chains.random());
    }
  }

  void sample(Chains& chains, std::size_t steps, Tape& tape) const override {
    Scratch scratch(tape.lanes);
    for (std::size_t t = 0, first = tape.extend(steps); t < steps; ++t, first += tape.lanes) {
      step(chains, scratch, tape, first);
    }
  }

  void follow(Chains& chain, std::span<std::uint32_t> states, Tape& tape) const override {
    Scratch scratch(1);
    for (std::size_t index = tape.extend(states.size()); std::uint32_t& left : states) {
      left = state(chain);
      step(chain, scratch, tape, index++);
    }
  }

 private:
  /// A lane's position: its state, the row that its observation is drawn from, and a controller's node.
  enum Field : std::uint8_t { kState, kView, kNode, kFields };

  struct Scratch {
    explicit Scratch(std::size_t lanes) : randoms(lanes), choices(lanes), slots(lanes), actions(lanes) {}
    std::vector<std::uint64_t> randoms, choices;
    std::vector<std::size_t> slots;
    std::vector<std::uint32_t> actions;
  };

  // Each phase runs over all lanes before the next starts, so that their cache misses overlap.
  void step(Chains& chains, Scratch& scratch, Tape& tape, std::size_t first) const {
    const auto each_lane = [&](auto phase) {
      for (std::size_t lane = 0; lane < scratch.slots.size(); ++lane) {
        phase(lane, &chains.position[lane * kFields]);
      }
    };

    if (!is_chain_) {
      chains.random.fill(scratch.randoms);
      each_lane([&](std::size_t lane, const std::uint32_t* at) {
        scratch.slots[lane] = tables_->observations.prefetch(at[kView], scratch.randoms[lane]);
      });
      act(chains, scratch, tape, first);
    }
    const std::size_t states = model_->states();
    chains.random.fill(scratch.randoms);
    each_lane([&](std::size_t lane, const std::uint32_t* at) {
      scratch.slots[lane] =
          tables_->moves.prefetch((scratch.actions[lane] * states) + at[kState], scratch.randoms[lane]);
    });
    each_lane([&](std::size_t lane, std::uint32_t* at) {
      const std::uint32_t target = tables_->moves.resolve(scratch.slots[lane], scratch.randoms[lane]);
      tape.rewards[first + lane] = tables_->moves.resolve<1>(scratch.slots[lane], scratch.randoms[lane]);
      if (is_chain_) tape.cells[first + lane] = target;
      if (model_->restarts() && happens(model_->parts().restart[at[kState]], chains.random())) {
        restart(at, chains.random());
        return;
      }
      at[kState] = is_chain_ ? model_->parts().transitions.innerIndexPtr()[target] : target;
      at[kView] = model_->view_after(static_cast<int>(scratch.actions[lane]), static_cast<int>(at[kState]));
    });
  }

  void act(Chains& chains, Scratch& scratch, Tape& tape, std::size_t first) const {
    const std::uint32_t observations = model_->observations();
    const std::uint32_t actions = model_->actions();
    const std::uint32_t memory_cells = nodes_ * observations * nodes_;
    chains.random.fill(scratch.choices);
    for (std::size_t lane = 0; lane < tape.lanes; ++lane) {
      std::uint32_t row = tables_->observations.resolve(scratch.slots[lane], scratch.randoms[lane]);
      if (nodes_ > 0) {
        std::uint32_t& node = chains.position[(lane * kFields) + kNode];
        row += node * observations;
        node = memory_.draw(row, chains.random());
        tape.second_cells[first + lane] = (row * nodes_) + node;
        row = node;
      }
      scratch.actions[lane] = actions_.draw(row, scratch.choices[lane]);
      tape.cells[first + lane] = memory_cells + (row * actions) + scratch.actions[lane];
    }
  }

  void restart(std::uint32_t* at, std::uint64_t random) const {
    at[kState] = tables_->start.draw(0, random);
    at[kView] = model_->view_at_start(static_cast<int>(at[kState]));
    at[kNode] = 0;
  }

  static bool happens(double probability, std::uint64_t random) {
    return static_cast<double>(random >> 11U) * 0x1p-53 < probability;
  }

  std::shared_ptr<const ModelTables> tables_;
  const FiniteModel* model_;
  bool is_chain_;
  AliasTable<std::uint32_t> actions_, memory_;
  std::uint32_t nodes_ = 0;
  StepShape shape_;
};

}  // namespace steadygrad
