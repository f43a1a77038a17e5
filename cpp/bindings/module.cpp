#include "bindings.hpp"
#include "steadygrad/core/error.hpp"

PYBIND11_MODULE(STEADYGRAD_MODULE, module) {
  using namespace steadygrad::bindings;
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const steadygrad::ModelError& error) {
      py::set_error(py::module_::import("steadygrad.errors").attr("ModelError"), error.what());
    }
  });
  bind_runs(module);
  bind_streams(module);
  bind_simulators(module);
  bind_callbacks(module);
  bind_finite_model(module);
  bind_finite_samplers(module);
  bind_learning(module);
  bind_solving(module);
}
