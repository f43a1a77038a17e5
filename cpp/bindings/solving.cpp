#include "bindings.hpp"
#include "steadygrad/core/error.hpp"
#include "steadygrad/solving/elimination.hpp"

namespace steadygrad::bindings {
namespace {

using solving::Elimination;
using solving::Fronts;
using solving::Rates;

std::span<const double> one_for_each(int states, const Array<double>& values) {
  if (values.size() != states)
    refuse("Give one number for each of ", states, " states, not ", values.size(), ".");
  return span_of(values);
}

/// From a square NumPy or SciPy CSR array.
Rates rates_from(const py::object& matrix, const Array<double>& leave, const Array<double>& enter) {
  const auto [n, columns] = matrix.attr("shape").cast<std::pair<int, int>>();
  if (n == 0 || n != columns) refuse("A chain needs a square matrix, not ", n, " by ", columns, ".");
  const auto build = [&, states = n](py::ssize_t entries, auto visit_row) {
    if (leave.size() == 0) return Rates(states, entries, visit_row, {}, {});
    return Rates(states, entries, visit_row, one_for_each(states, leave), one_for_each(states, enter));
  };
  if (py::isinstance<py::array>(matrix)) {
    const Array<double> dense(matrix);
    return build(dense.size(), [table = dense.unchecked<2>()](int row, auto add) {
      for (int column = 0; column < table.shape(1); ++column) add(column, table(row, column));
    });
  }
  const Array<int> starts(matrix.attr("indptr"));
  const Array<int> indices(matrix.attr("indices"));
  const Array<double> values(matrix.attr("data"));
  return build(values.size(), [&](int row, auto add) {
    for (int e = starts.data()[row]; e < starts.data()[row + 1]; ++e)
      add(indices.data()[e], values.data()[e]);
  });
}

}  // namespace

void bind_solving(py::module_& module) {
  py::class_<Rates>(module, "Rates", py::module_local())
      .def(py::init(&rates_from))
      .def_property_readonly("entries", &Rates::entries)
      .def_property_readonly("exits", [](const Rates& self) { return copy_of(self.exits()); })
      .def("inflow",
           [](const Rates& self, const Array<double>& mass) {
             return copy_of(self.inflow(one_for_each(self.states(), mass)));
           })
      .def("drift",
           [](const Rates& self, const Array<double>& values) {
             return copy_of(self.drift(one_for_each(self.states(), values)));
           })
      .def("busy_state", &Rates::busy_state)
      .def("width_and_depth", &Rates::width_and_depth);

  py::class_<Fronts, std::shared_ptr<Fronts>>(module, "Fronts", py::module_local())
      .def(py::init([](const Rates& rates, double max_entries) {
        const py::gil_scoped_release released;
        return std::make_shared<Fronts>(rates, max_entries);
      }))
      .def_property_readonly("flops", &Fronts::flops);

  py::class_<Elimination>(module, "Elimination", py::module_local())
      .def(py::init([](std::shared_ptr<Fronts> fronts, int root, double beta) {
        const py::gil_scoped_release released;
        return Elimination(std::move(fronts), root, beta, check_signals);
      }))
      .def_property_readonly("trap", &Elimination::trap)
      .def("visits", [](const Elimination& self) { return copy_of(self.visits()); })
      .def("visits",
           [](const Elimination& self, const Array<double>& source) {
             return copy_of(self.visits(one_for_each(self.states(), source)));
           })
      .def("sums", [](const Elimination& self, const Array<double>& rewards) {
        const auto [high, low] = self.sums(one_for_each(self.states(), rewards));
        return py::make_tuple(copy_of(high), copy_of(low));
      });
}

}  // namespace steadygrad::bindings
