// An environment joined with a policy.
#pragma once

#include <memory>
#include <optional>

#include "steadygrad/simulators/actor.hpp"
#include "steadygrad/weigh/critic.hpp"

namespace steadygrad {

class SimulatedSampler final : public Sampler {
 public:
  /// With a critic, the tape gets its residuals for rewards and, with `probes`, the spectrum's signals.
  SimulatedSampler(std::shared_ptr<const Environment> environment, std::shared_ptr<const Actor> actor,
                   std::optional<Critic> critic = {}, bool probes = false)
      : environment_(std::move(environment)),
        actor_(std::move(actor)),
        sizes_(environment_->shape()),
        critic_(std::move(critic)),
        probes_(probes && critic_) {
    if (critic_ && critic_->centres.size() != shown_rows())
      refuse("The critic is for another model's states.");
  }

  [[nodiscard]] StepShape shape() const override {
    StepShape shape = actor_->shape();
    shape.durations = sizes_.durations;
    shape.probes = probes_ ? Spectrum::kSignals : 0;
    return shape;
  }

  [[nodiscard]] std::size_t best_lanes() const override { return sizes_.best_lanes; }
  [[nodiscard]] const PullBack* pull_back() const override { return actor_->pull_back(); }
  [[nodiscard]] const EnvironmentShape& sizes() const { return sizes_; }

  /// The state as a path shows it and a critic reads it: the first rows of `Chains::state`.
  [[nodiscard]] std::size_t shown_rows() const {
    return sizes_.state_size > 0 ? sizes_.state_size : sizes_.observation_rows();
  }

  [[nodiscard]] Lanes lanes_of(Chains& chains) const {
    double* const first = chains.state.data();
    const std::size_t stride = chains.lanes;
    const bool shows_state = sizes_.state_size > 0;
    return {.count = stride,
            .stride = stride,
            .state = shows_state ? first : first + (sizes_.observation_rows() * stride),
            .observations = shows_state ? first + (state_rows() * stride) : first,
            .allowed = first + ((state_rows() + sizes_.observation_rows()) * stride)};
  }

  void start(Chains& chains) const override {
    const std::size_t rows = state_rows() + sizes_.observation_rows() + (sizes_.masks ? sizes_.actions : 0);
    chains.state.assign(rows * chains.lanes, 0);
    chains.position.assign(chains.lanes, 0);
    environment_->start(lanes_of(chains), chains.random);
  }

  void sample(Chains& chains, std::size_t steps, Tape& tape) const override {
    sample(chains, steps, tape, [](const Lanes& /*lanes*/) {});
  }

  /// Shows the lanes to `watch` after each step, before a controller forgets an episode that ended.
  void sample(Chains& chains, std::size_t steps, Tape& tape, auto watch) const {
    const std::size_t count = tape.lanes;
    const std::size_t first = tape.extend(steps) / count;
    std::vector<double> passing((sizes_.action_rows() + 2) * chains.lanes);
    Lanes lanes = lanes_of(chains);
    lanes.count = count;
    lanes.ended = passing.data();
    lanes.durations = lanes.ended + chains.lanes;
    lanes.actions = lanes.durations + chains.lanes;
    Scratch scratch;
    const std::size_t row = Critic::row_length(count);
    Table<double> judged(critic_ ? (critic_->size() + 2) * row : 0);
    if (critic_) judge(*critic_, chains, lanes, judged);
    for (std::size_t time = first; time < first + steps; ++time) {
      lanes.rewards = &tape.rewards[time * count];
      if (sizes_.durations) lanes.durations = &tape.durations[time * count];
      actor_->act(lanes, chains, tape, time, scratch);
      environment_->step(lanes, chains.random);
      check("reward", lanes.rewards, count, -kLargestReward);
      if (sizes_.durations) check("duration", lanes.durations, count, 0);
      watch(lanes);
      if (tape.diary != nullptr) note(chains, lanes, *tape.diary);
      for (std::size_t i = 0; sizes_.endings && i < count; ++i) {
        if (lanes.ended[i] != 0) chains.position[i] = 0;
      }
      if (!critic_) continue;
      double* const now = judged.data();
      double* const before = now + row;
      std::copy_n(now, count, before);
      judge(*critic_, chains, lanes, judged);
      if (probes_)
        critic_->probe(before + row, lanes.rewards, count, &tape.probes[time * count * Spectrum::kSignals]);
      packets::each(count, [&](std::size_t i) { lanes.rewards[i] += now[i] - before[i]; });
    }
  }

 private:
  [[nodiscard]] std::size_t state_rows() const { return sizes_.state_size + sizes_.private_size; }

  void note(const Chains& chains, const Lanes& lanes, Diary& diary) const {
    if (critic_) diary.rewards.insert(diary.rewards.end(), lanes.rewards, lanes.rewards + lanes.count);
    if (diary.room == 0) return;
    --diary.room;
    diary.path.insert(diary.path.end(), chains.state.data(),
                      chains.state.data() + (shown_rows() * lanes.count));
    for (const double* row : {lanes.observations, lanes.rewards, lanes.durations}) {
      diary.path.insert(diary.path.end(), row, row + lanes.count);
    }
  }

  /// Writes the values to the first row of `judged`, and the features from its third.
  static void judge(const Critic& critic, const Chains& chains, const Lanes& lanes, Table<double>& judged) {
    double* const features = &judged[2 * Critic::row_length(lanes.count)];
    critic.features(chains.state.data(), lanes.stride, lanes.count, features);
    critic.values(features, lanes.observations, lanes.count, judged.data());
  }

  static void check(const char* name, const double* values, std::size_t count, double least) {
    if (packets::all_within(values, count, least, kLargestReward)) return;
    while (packets::all_within(values, 1, least, kLargestReward)) ++values;
    refuse("The simulator gave the ", name, " ", *values, ". It must be a number from ", least, " to ",
           kLargestReward, ".");
  }

  std::shared_ptr<const Environment> environment_;
  std::shared_ptr<const Actor> actor_;
  EnvironmentShape sizes_;
  std::optional<Critic> critic_;
  bool probes_;
};

}  // namespace steadygrad
