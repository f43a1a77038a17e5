#include "bindings.hpp"
#include "steadygrad/networks/network.hpp"
#include "steadygrad/problems/cart_pole.hpp"
#include "steadygrad/problems/criss_cross.hpp"
#include "steadygrad/problems/linear_gaussian.hpp"
#include "steadygrad/problems/puck.hpp"
#include "steadygrad/simulators/sampler.hpp"
#include "steadygrad/simulators/table_actor.hpp"
#include "steadygrad/simulators/tally.hpp"

namespace steadygrad::bindings {
namespace {

using Floats = const Array<double>&;

std::vector<double> vector_of(Floats values) { return {values.data(), values.data() + values.size()}; }

/// By time, component and lane: the states and observations, with one more time than the rest; then the
/// actions, rewards, durations and a controller's nodes.
py::tuple follow_lanes(const SimulatedSampler& sampler, std::size_t lanes, std::size_t steps,
                       std::uint64_t seed, std::uint64_t stream, const py::function& on_progress) {
  const EnvironmentShape& sizes = sampler.sizes();
  Array<double> states({steps + 1, sampler.shown_rows(), lanes});
  Array<double> observations({steps + 1, sizes.observation_rows(), lanes});
  Array<double> actions({steps, sizes.action_rows(), lanes});
  Array<double> rewards({steps, lanes});
  Array<double> durations({sizes.durations ? steps : 0, lanes});
  Array<std::int64_t> nodes({sampler.shape().cells == 2 ? steps : 0, lanes});
  const auto keep = [](auto& array, std::size_t time, const auto* values) {
    if (array.size() > 0) std::copy_n(values, array.size() / array.shape(0), array.mutable_data(time));
  };
  Chains chains{.lanes = lanes, .random = Random(seed, stream), .position = {}, .state = {}};
  sampler.start(chains);
  keep(states, 0, chains.state.data());
  keep(observations, 0, sampler.lanes_of(chains).observations);
  Tape tape;
  tape.shape = sampler.shape();
  tape.lanes = lanes;
  for (std::size_t time = 0; time < steps; tape.length = 0) {
    sampler.sample(chains, std::min<std::size_t>(steps - time, 256), tape, [&](const Lanes& after) {
      keep(actions, time, after.actions);
      keep(rewards, time, after.rewards);
      keep(durations, time, after.durations);
      keep(nodes, time++, chains.position.data());
      keep(states, time, chains.state.data());
      keep(observations, time, after.observations);
    });
    check_signals();
    on_progress(tape.length * lanes);
  }
  return py::make_tuple(states, observations, actions, rewards, durations, nodes);
}

void bind_actors(py::module_& module) {
  using Shared = std::shared_ptr<Actor>;
  py::class_<Actor, Shared>(module, "Actor", py::module_local());  // NOLINT(bugprone-unused-raii)
  module.def("table_actor", [](const Environment& environment, Floats actions, Floats memory) -> Shared {
    const auto choices = [](Floats table) {
      return Choices{vector_of(table), static_cast<std::size_t>(table.shape(1))};
    };
    return std::make_shared<TableActor>(environment.shape(), choices(actions), choices(memory));
  });
  module.def("masked_table_actor", [](const Environment& environment, Floats logits) -> Shared {
    return std::make_shared<MaskedTableActor>(environment.shape(), vector_of(logits));
  });
  module.def("network_actor",
             [](const Environment& environment, std::vector<std::size_t> hidden, Floats theta,
                Floats features, bool keeps_units) -> Shared {
               return std::make_shared<NetworkActor>(
                   environment.shape(),
                   Network{std::move(hidden), vector_of(theta), vector_of(features), keeps_units});
             });
}

void bind_critic(py::module_& module) {
  py::class_<Critic>(module, "Critic", py::module_local())
      .def(py::init([](Floats centres, Floats inverse_scales, decltype(Critic::products) products,
                       Floats coefficients, Floats table) {
        return Critic{vector_of(centres), vector_of(inverse_scales), std::move(products),
                      vector_of(coefficients), vector_of(table)};
      }))
      .def("features", [](const Critic& critic, Floats states) {
        const auto count = static_cast<std::size_t>(states.shape(1));
        Array<double> features({critic.size(), Critic::row_length(count)});
        std::fill_n(features.mutable_data(), features.size(), 0.0);
        critic.features(states.data(), count, count, features.mutable_data());
        return py::object(features[py::make_tuple(py::ellipsis(), py::slice(0, states.shape(1), 1))]);
      });
}

template <class Problem, class... Parameters>
std::shared_ptr<Environment> make(Parameters... parameters) {
  return std::make_shared<Problem>(parameters...);
}

}  // namespace

void bind_simulators(py::module_& module) {
  py::class_<Environment, std::shared_ptr<Environment>>(module, "Environment", py::module_local())
      .def_property_readonly("masks",
                             [](const Environment& environment) { return environment.shape().masks; })
      .def_property_readonly("state_size",
                             [](const Environment& environment) { return environment.shape().state_size; });
  bind_actors(module);
  bind_critic(module);
  py::class_<SimulatedSampler, Sampler, std::shared_ptr<SimulatedSampler>>(module, "SimulatedSampler",
                                                                           py::module_local())
      .def(py::init<std::shared_ptr<Environment>, std::shared_ptr<Actor>, std::optional<Critic>, bool>(),
           py::keep_alive<1, 2>())
      .def("follow", &follow_lanes);
  py::class_<TallySampler, Sampler, std::shared_ptr<TallySampler>>(module, "TallySampler", py::module_local())
      .def(py::init<std::shared_ptr<SimulatedSampler>, std::size_t>(), py::keep_alive<1, 2>());
  module.def("linear_gaussian", &make<LinearGaussian, double, double, double>);
  module.def("cart_pole", &make<CartPole, double, double, double>);
  module.def("puck", &make<Puck, double, double, double, double>);
  module.def("criss_cross", &make<CrissCross, double, double>);
}

}  // namespace steadygrad::bindings
