#include "bindings.hpp"
#include "steadygrad/simulators/environment.hpp"

namespace steadygrad::bindings {

void bind_simulators(py::module_& module) {
  py::class_<Environment, std::shared_ptr<Environment>>(module, "Environment", py::module_local());
}

}  // namespace steadygrad::bindings
