#include <optional>

#include "batches.hpp"
#include "steadygrad/stream/algorithms.hpp"

namespace steadygrad::bindings {
namespace {

/// The baseline, the batches as `unpack` gives them, the trace and the spectrum.
py::tuple read(const Stream& stream) {
  Stream::Reading reading = stream.read();
  std::vector<Batch*> batches;
  batches.reserve(reading.batches.size());
  for (Batch& batch : reading.batches) batches.push_back(&batch);
  const double baseline = batches.empty() ? 0 : batches.back()->baseline;
  const std::size_t size = stream.shape().size;
  return py::make_tuple(baseline, unpack(batches, stream.weighing(), size, baseline),
                        copy_of(reading.trace).reshape({size, stream.weighing().width()}),
                        unpack(reading.spectrum));
}

std::optional<std::int64_t> plain_index(py::handle value) {
  if (PyIndex_Check(value.ptr()) == 0 || PySequence_Check(value.ptr()) != 0) return std::nullopt;
  const Py_ssize_t index = PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (index != -1 || PyErr_Occurred() == nullptr) return index;
  PyErr_Clear();
  return std::nullopt;
}

std::optional<double> plain_number(py::handle value) {
  if (PyFloat_Check(value.ptr()) != 0) return PyFloat_AsDouble(value.ptr());
  const std::optional<std::int64_t> whole = plain_index(value);
  constexpr std::int64_t kExact = 1ULL << 53U;
  const bool exact = whole && *whole > -kExact && *whole < kExact;
  return exact ? std::optional(static_cast<double>(*whole)) : std::nullopt;
}

/// Takes one step given as plain numbers, without making arrays. False if they are anything else.
bool step(Pomdpg& stream, py::handle observation, py::handle action, py::handle reward, py::handle duration,
          py::handle probability) {
  const std::optional<std::int64_t> seen = plain_index(observation);
  const std::optional<std::int64_t> taken = plain_index(action);
  const std::optional<double> paid = plain_number(reward);
  const std::optional<double> took = duration.is_none() ? 1 : plain_number(duration);
  const std::optional<double> logged = probability.is_none() ? 0 : plain_number(probability);
  if (!seen || !taken || !paid || !took || !logged) return false;
  stream.update({&*seen, 1}, {&*taken, 1}, {&*paid, 1}, {&*took, 1},
                {&*logged, probability.is_none() ? 0U : 1U});
  return true;
}

}  // namespace

void bind_streams(py::module_& module) {
  using Floats = const Array<double>&;
  using Indices = const Array<std::int64_t>&;
  py::class_<Stream>(module, "Stream", py::module_local())
      .def_property_readonly("steps", &Stream::steps)
      .def_property_readonly("timed", &Stream::timed)
      .def_property_readonly(
          "gaps",
          [](const Stream& stream) { return py::make_tuple(stream.gaps().all, stream.gaps().midway); })
      .def("read", &read)
      .def("reset_trace", &Stream::reset_trace)
      .def("merge", &Stream::merge);
  py::class_<Mcg, Stream>(module, "Mcg", py::module_local())
      .def(py::init<const Weighing&, std::size_t>())
      .def("update",
           [](Mcg& stream, Floats scores, Floats rewards, Floats durations) {
             stream.update(span_of(scores), span_of(rewards), span_of(durations));
           })
      .def(pickled<Mcg>());
  py::class_<Pomdpg, Stream>(module, "Pomdpg", py::module_local())
      .def(py::init([](const Weighing& weighing, Floats table) {
        return Pomdpg(weighing, {table.data(), table.data() + table.size()}, table.shape(1));
      }))
      .def("step", &step)
      .def("update",
           [](Pomdpg& stream, Indices observations, Indices actions, Floats rewards, Floats durations,
              Floats logged) {
             stream.update(span_of(observations), span_of(actions), span_of(rewards), span_of(durations),
                           span_of(logged));
           })
      .def(pickled<Pomdpg>());
  module.def("check_steps", [](Floats rewards, Floats durations, Floats logged, Floats probabilities) {
    Stream::check(span_of(rewards), span_of(durations));
    Pomdpg::check_logged(span_of(logged), rewards.size(),
                         [&](std::size_t step) { return probabilities.at(step); });
  });
}

}  // namespace steadygrad::bindings
