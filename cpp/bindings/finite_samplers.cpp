#include "bindings.hpp"
#include "steadygrad/finite/fused.hpp"
#include "steadygrad/finite/stepwise.hpp"

namespace steadygrad::bindings {
namespace {

/// From no table, for a chain; one; or a controller's two.
TablePolicy policy_from(const std::vector<Array<double>>& tables) {
  const auto matrix = [](const Array<double>& table) -> Matrix {
    return Eigen::Map<const Matrix>(table.data(), table.shape(0), table.shape(1));
  };
  if (tables.empty()) return {};
  return {matrix(tables.back()), tables.size() == 2 ? matrix(tables[0]) : Matrix()};
}

py::tuple edges_of(const FusedSampler& sampler, const Array<std::int64_t>& numbers) {
  Array<std::int64_t> ends({py::ssize_t{3}, numbers.size()});
  Array<double> rewards(numbers.size());
  auto columns = ends.mutable_unchecked<2>();
  for (py::ssize_t k = 0; const std::int64_t number : span_of(numbers)) {
    const FusedSampler::Edge edge = sampler.edge(number);
    columns(0, k) = edge.from;
    columns(1, k) = edge.to;
    columns(2, k) = edge.cell;
    rewards.mutable_data()[k++] = edge.reward;
  }
  return py::make_tuple(ends, rewards);
}

/// The states (one more than the steps), the cells, a controller's second cells, and the rewards.
py::tuple follow(const FiniteSampler& sampler, std::size_t steps, std::uint64_t seed) {
  Chains chain{.lanes = 1, .random = Random(seed, 0), .position = {}, .state = {}};
  Tape tape;
  tape.shape = sampler.shape();
  tape.shape.rewards = true;
  tape.extend(steps);
  tape.length = 0;
  Array<std::uint32_t> states(static_cast<py::ssize_t>(steps + 1));
  sampler.start(chain);
  constexpr std::size_t kBetweenSignals = 1U << 18U;
  for (std::size_t done = 0; done < steps; done += kBetweenSignals) {
    sampler.follow(chain, {states.mutable_data() + done, std::min(kBetweenSignals, steps - done)}, tape);
    check_signals();
  }
  states.mutable_data()[steps] = sampler.state(chain);
  return py::make_tuple(states, copy_of(tape.cells), copy_of(tape.second_cells), copy_of(tape.rewards));
}

}  // namespace

void bind_finite_samplers(py::module_& module) {
  using Tables = std::vector<Array<double>>;
  py::class_<ModelTables, std::shared_ptr<ModelTables>>(module, "ModelTables", py::module_local())
      .def(py::init<std::shared_ptr<FiniteModel>, bool>());
  py::class_<FiniteSampler, Sampler, std::shared_ptr<FiniteSampler>>(module, "FiniteSampler",
                                                                     py::module_local())
      .def("follow", &follow);
  py::class_<StepwiseSampler, FiniteSampler, std::shared_ptr<StepwiseSampler>>(module, "StepwiseSampler",
                                                                               py::module_local())
      .def(py::init([](std::shared_ptr<ModelTables> tables, const Tables& policy,
                       const Array<double>& values) {
        return std::make_shared<StepwiseSampler>(std::move(tables), policy_from(policy),
                                                 std::vector(values.data(), values.data() + values.size()));
      }));
  py::class_<FusedSampler, FiniteSampler, std::shared_ptr<FusedSampler>>(module, "FusedSampler",
                                                                         py::module_local())
      .def_property_readonly("nodes", &FusedSampler::nodes)
      .def_property_readonly("cells", &FusedSampler::cells)
      .def("edges", &edges_of);
  module.def("edges_worth_fusing", &edges_worth_fusing);
  module.def("fuse", [](const FiniteModel& model, const Tables& policy, std::size_t most_edges, bool edges) {
    using enum FusedSampler::Labels;
    return fuse(model, policy_from(policy), most_edges, edges ? kOnePerEdge : kShared);
  });
}

}  // namespace steadygrad::bindings
