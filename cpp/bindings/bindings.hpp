// What the binding files share: their entry points, and conversions between NumPy and the engine.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>
#include <vector>

namespace steadygrad::bindings {

namespace py = pybind11;

void bind_finite_model(py::module_& module);
void bind_finite_samplers(py::module_& module);
void bind_callbacks(py::module_& module);
void bind_learning(py::module_& module);
void bind_runs(py::module_& module);
void bind_streams(py::module_& module);
void bind_simulators(py::module_& module);
void bind_solving(py::module_& module);

/// Lets Ctrl-C through.
inline void check_signals() {
  const py::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

/// A read-only array over memory that `owner` keeps alive.
template <class T>
Array<T> view(const T* data, py::ssize_t size, py::handle owner) {
  Array<T> array(size, data, owner);
  array.attr("setflags")(false);
  return array;
}

/// A flat copy of any contiguous container.
template <class Container>
auto copy_of(const Container& values) {
  return Array<typename Container::value_type>(static_cast<py::ssize_t>(values.size()), values.data());
}

}  // namespace steadygrad::bindings
