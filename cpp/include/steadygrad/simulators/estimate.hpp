// For a simulator of your own, written for one system at a time.
#pragma once

#include <array>
#include <concepts>
#include <cstring>

#include "steadygrad/estimate.hpp"
#include "steadygrad/networks/network.hpp"
#include "steadygrad/simulators/sampler.hpp"

namespace steadygrad {

/// `step` changes the state and returns the reward. An `Action` is an `int` below `kActions`, or a
/// `std::array` of doubles, as an observation is.
template <class S>
concept Simulator =
    std::is_trivially_copyable_v<typename S::State> &&
    requires(const S simulator, typename S::State state, typename S::Action action, Random random) {
      { simulator.start(random) } -> std::same_as<typename S::State>;
      { simulator.observe(state)[0] } -> std::convertible_to<double>;
      { simulator.step(state, action, random) } -> std::convertible_to<double>;
    };

/// Runs a `Simulator` in each lane.
template <Simulator S>
class EachLane final : public Environment {
 public:
  explicit EachLane(S simulator) : simulator_(std::move(simulator)) {}

  [[nodiscard]] EnvironmentShape shape() const override {
    EnvironmentShape sizes{.observation_size = std::tuple_size_v<Observation>, .private_size = kWords};
    if constexpr (std::integral<Action>) {
      sizes.actions = S::kActions;
    } else {
      sizes.action_size = std::tuple_size_v<Action>;
    }
    return sizes;
  }

  void start(const Lanes& lanes, Random& random) const override {
    for (std::size_t i = 0; i < lanes.count; ++i) keep(simulator_.start(random), lanes, i);
  }

  void step(const Lanes& lanes, Random& random) const override {
    for (std::size_t i = 0; i < lanes.count; ++i) {
      std::array<std::byte, sizeof(State)> bytes{};
      std::memcpy(bytes.data(), lanes.state + (i * kWords), sizeof bytes);
      auto state = std::bit_cast<State>(bytes);
      Action action{};
      if constexpr (std::integral<Action>) {
        action = static_cast<Action>(lanes.actions[i]);
      } else {
        for (std::size_t k = 0; k < action.size(); ++k) action[k] = lanes.actions[(k * lanes.stride) + i];
      }
      lanes.rewards[i] = simulator_.step(state, action, random);
      keep(state, lanes, i);
    }
  }

 private:
  using State = typename S::State;
  using Action = typename S::Action;
  using Observation =
      std::remove_cvref_t<decltype(std::declval<const S&>().observe(std::declval<const State&>()))>;
  static constexpr std::size_t kWords = (sizeof(State) + sizeof(double) - 1) / sizeof(double);

  void keep(const State& state, const Lanes& lanes, std::size_t i) const {
    std::memcpy(lanes.state + (i * kWords), &state, sizeof state);
    const Observation seen = simulator_.observe(state);
    for (std::size_t k = 0; k < seen.size(); ++k) lanes.observations[(k * lanes.stride) + i] = seen[k];
  }

  S simulator_;
};

/// The gradient in `network.theta`.
inline Estimate estimate(const std::shared_ptr<const Environment>& environment, const Network& network,
                         const Options& options) {
  return estimate(
      SimulatedSampler(environment, std::make_shared<NetworkActor>(environment->shape(), network)), options);
}

template <Simulator S>
Estimate estimate(S simulator, const Network& network, const Options& options) {
  return estimate(std::make_shared<EachLane<S>>(std::move(simulator)), network, options);
}

}  // namespace steadygrad
