#include "bindings.hpp"
#include "steadygrad/finite/model.hpp"

namespace steadygrad::bindings {
namespace {

/// From a SciPy CSR array in canonical form.
Distributions distributions_from(const py::object& csr) {
  const auto [rows, columns] = csr.attr("shape").cast<std::pair<Eigen::Index, Eigen::Index>>();
  const Array<int> starts(csr.attr("indptr"));
  const Array<int> indices(csr.attr("indices"));
  const Array<double> values(csr.attr("data"));
  return Eigen::Map<const Distributions>(rows, columns, values.size(), starts.data(), indices.data(),
                                         values.data());
}

Eigen::VectorXd vector_from(const Array<double>& values) {
  return Eigen::Map<const Eigen::VectorXd>(values.data(), values.size());
}

auto csr_view(Distributions FiniteParts::* part) {
  return [part](const py::object& self) {
    const Distributions& rows = self.cast<const FiniteModel&>().parts().*part;
    const auto arrays = py::make_tuple(view(rows.valuePtr(), rows.nonZeros(), self),
                                       view(rows.innerIndexPtr(), rows.nonZeros(), self),
                                       view(rows.outerIndexPtr(), rows.rows() + 1, self));
    return py::module_::import("scipy.sparse")
        .attr("csr_array")(arrays, py::make_tuple(rows.rows(), rows.cols()));
  };
}

}  // namespace

void bind_finite_model(py::module_& module) {
  using NameList = std::vector<std::string>;
  py::class_<FiniteModel, std::shared_ptr<FiniteModel>>(module, "FiniteModel", py::module_local())
      .def(py::init([](const py::object& transitions, const Array<double>& rewards,
                       const py::object& observations, const py::object& start, const Array<double>& restart,
                       NameList states, NameList actions, NameList observation_names) {
        return std::make_shared<FiniteModel>(
            FiniteParts{distributions_from(transitions), vector_from(rewards),
                        distributions_from(observations), distributions_from(start), vector_from(restart)},
            Names{std::move(states), std::move(actions), std::move(observation_names)});
      }))
      .def_property_readonly("transitions", csr_view(&FiniteParts::transitions))
      .def_property_readonly("observations", csr_view(&FiniteParts::observations))
      .def_property_readonly("start", csr_view(&FiniteParts::start))
      .def_property_readonly("rewards", [](const py::object& self) {
        const Eigen::VectorXd& rewards = self.cast<const FiniteModel&>().parts().rewards;
        return view(rewards.data(), rewards.size(), self);
      });
}

}  // namespace steadygrad::bindings
