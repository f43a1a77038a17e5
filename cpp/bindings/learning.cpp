#include <array>
#include <bit>

#include "bindings.hpp"
#include "steadygrad/finite/environment.hpp"
#include "steadygrad/learn/olpomdp.hpp"

namespace steadygrad::bindings {
namespace {

using Floats = const Array<double>&;
using ScaleList = std::array<double, sizeof(Scales) / sizeof(double)>;

Olpomdp make(std::shared_ptr<Environment> environment, std::vector<std::size_t> hidden, Floats theta,
             Floats features, Floats low, Floats high, std::size_t lanes, std::uint64_t seed) {
  const auto list = [](Floats values) { return std::vector(values.data(), values.data() + values.size()); };
  return {std::move(environment),
          {std::move(hidden), list(theta), list(features)},
          Eigen::ArrayXd::Map(low.data(), low.size()),
          Eigen::ArrayXd::Map(high.data(), high.size()),
          lanes,
          seed};
}

}  // namespace

void bind_learning(py::module_& module) {
  module.def("finite_environment", [](std::shared_ptr<ModelTables> tables) -> std::shared_ptr<Environment> {
    return std::make_shared<FiniteEnvironment>(std::move(tables));
  });
  py::class_<Olpomdp>(module, "Olpomdp", py::module_local())
      .def(py::init(&make))
      .def(
          "learn",
          [](Olpomdp& learner, std::size_t steps, double beta, double rate, double level) {
            const auto [excess, duration] = learner.learn(steps, beta, rate, level);
            return std::pair(excess, duration);
          },
          py::call_guard<py::gil_scoped_release>())
      .def("take_ceiling",
           [](Olpomdp& learner) {
             const Ceiling ceiling = std::exchange(learner.ceiling, {});
             return py::make_tuple(ceiling.best, ceiling.cycles, ceiling.at_best);
           })
      .def_property_readonly("theta", [](const Olpomdp& learner) { return copy_of(learner.theta()); })
      .def_property(
          "scales", [](const Olpomdp& learner) { return std::bit_cast<ScaleList>(learner.scales); },
          [](Olpomdp& learner, const ScaleList& scales) { learner.scales = std::bit_cast<Scales>(scales); });
}

}  // namespace steadygrad::bindings
