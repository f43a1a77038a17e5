// A finite model for a caller that chooses the actions itself.
#pragma once

#include <memory>

#include "steadygrad/finite/stepwise.hpp"
#include "steadygrad/simulators/environment.hpp"
#include "steadygrad/simulators/noise.hpp"

namespace steadygrad {

class FiniteEnvironment final : public Environment {
 public:
  explicit FiniteEnvironment(std::shared_ptr<const ModelTables> tables)
      : tables_(std::move(tables)), model_(tables_->model.get()) {}

  [[nodiscard]] EnvironmentShape shape() const override {
    return {.observations = static_cast<std::size_t>(model_->observations()),
            .actions = static_cast<std::size_t>(model_->actions()),
            .state_size = 1};
  }

  void start(const Lanes& lanes, Random& random) const override {
    for (std::size_t lane = 0; lane < lanes.count; ++lane) restart(lanes, lane, random);
  }

  void step(const Lanes& lanes, Random& random) const override {
    for (std::size_t lane = 0; lane < lanes.count; ++lane) {
      const auto state = static_cast<int>(lanes.state[lane]);
      const auto action = static_cast<int>(lanes.actions[lane]);
      const std::uint64_t draw = random();
      const auto* const move = tables_->moves.reader().find((action * model_->states()) + state, draw);
      lanes.rewards[lane] = move->outcome<1>(draw);
      if (model_->restarts() && uniform(random) < model_->parts().restart[state]) {
        restart(lanes, lane, random);
        continue;
      }
      const auto entered = static_cast<int>(move->outcome(draw));
      lanes.state[lane] = entered;
      lanes.observations[lane] = tables_->observations.draw(model_->view_after(action, entered), random());
    }
  }

 private:
  void restart(const Lanes& lanes, std::size_t lane, Random& random) const {
    const auto state = static_cast<int>(tables_->start.draw(0, random()));
    lanes.state[lane] = state;
    lanes.observations[lane] = tables_->observations.draw(model_->view_at_start(state), random());
  }

  std::shared_ptr<const ModelTables> tables_;
  const FiniteModel* model_;
};

}  // namespace steadygrad
