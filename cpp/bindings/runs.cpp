#include "batches.hpp"
#include "steadygrad/run/combine.hpp"
#include "steadygrad/run/layout.hpp"
#include "steadygrad/run/threads.hpp"

namespace steadygrad::bindings {
namespace {

using py::literals::operator""_a;

void bind_weighing(py::module_& module) {
  py::enum_<Signal>(module, "Signal", py::module_local())
      .value("REWARD", Signal::kReward)
      .value("DURATION", Signal::kDuration)
      .value("VISIT", Signal::kVisit);
  py::class_<Weighing>(module, "Weighing", py::module_local())
      .def(py::init([](const std::vector<std::pair<Signal, double>>& channels) {
        Weighing weighing;
        for (const auto& [signal, beta] : channels) weighing.channels.push_back({signal, beta});
        weighing.check();
        return weighing;
      }))
      .def_readwrite("baseline", &Weighing::baseline)
      .def_readwrite("control_rewards", &Weighing::control_rewards)
      .def_readwrite("spectrum", &Weighing::spectrum)
      .def_readwrite("cells_alike", &Weighing::cells_alike)
      .def_readwrite("stride", &Weighing::stride)
      .def_readwrite("negligible", &Weighing::negligible)
      .def_readonly_static("NEGLIGIBLE_IN_FLOAT", &Weighing::kNegligibleInFloat);
}

py::tuple groups_for(const Sampler& sampler, const Weighing& weighing, std::uint64_t steps, bool open_ended,
                     std::size_t chains, double mixing_time, bool warms_up, std::uint64_t seed,
                     std::uint64_t first_stream, std::size_t fixed_lanes, std::size_t block) {
  const Request request{steps, open_ended, chains, mixing_time, warms_up, seed, first_stream, fixed_lanes};
  Layout layout = lay_out(request, weighing, sampler);
  std::vector<Group> groups;
  for (GroupPlan& plan : layout.groups) {
    plan.block = block;
    groups.emplace_back(plan, weighing, sampler.shape());
  }
  return py::make_tuple(std::move(groups), layout.scored, layout.slices);
}

/// One of the groups that an optimiser runs at one theta.
Group witnessed_group(const Sampler& sampler, const Weighing& weighing, std::uint64_t seed,
                      std::uint64_t stream, std::size_t lanes, std::uint64_t length, std::size_t rows,
                      std::size_t times, std::optional<double> average, const Group* earlier) {
  Group group({.seed = seed, .stream = stream, .lanes = lanes, .limit = length}, weighing, sampler.shape());
  group.call_witness(rows, times);
  if (average) group.guess_average(*average);
  if (earlier != nullptr) group.take_over(*earlier);
  return group;
}

py::tuple testimony(const Group& group) {
  const auto& [unpaid, ceiling, sketch, diary, clock] = group.witness();
  return py::make_tuple(ceiling.best, ceiling.cycles, ceiling.at_best, ceiling.total, copy_of(sketch.rows),
                        sketch.steps, copy_of(diary.path));
}

std::vector<Batch> advance_groups(const Sampler& sampler, const std::vector<Group*>& groups,
                                  std::uint64_t steps, std::size_t slices, std::size_t threads,
                                  const py::function& on_progress) {
  const py::gil_scoped_release released;
  return advance(sampler, groups, steps, slices, threads, [&](std::uint64_t sampled) {
    const py::gil_scoped_acquire acquired;
    check_signals();
    on_progress(sampled);
  });
}

/// The batch, or nothing if time ran out first; the same call then carries on.
std::optional<Batch> advance_within(Group& group, const Sampler& sampler, std::uint64_t steps,
                                    double seconds) {
  struct TimeUp : std::exception {};
  const py::gil_scoped_release released;
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  std::optional<Batch> batch;
  try {
    batch = group.advance(sampler, steps, [&](std::uint64_t) {
      if (std::chrono::steady_clock::now() >= end) throw TimeUp{};
    });
  } catch (const TimeUp&) {  // NOLINT(bugprone-empty-catch): the empty result says so
  }
  group.release_spare_memory();
  return batch;
}

Eigen::Map<const Eigen::ArrayXd> flat(const Array<double>& values) { return {values.data(), values.size()}; }

/// NumPy's rows are Eigen's columns.
Eigen::Map<const Eigen::ArrayXXd> columns(const Array<double>& rows) {
  return {rows.data(), rows.shape(1), rows.shape(0)};
}

py::tuple as_tuple(const Combined& combined) {
  return py::make_tuple(copy_of(combined.mean), copy_of(combined.standard_error),
                        combined.degrees_of_freedom);
}

void bind_combining(py::module_& module) {
  module.def("combine", [](const Array<double>& totals, const Array<double>& durations) {
    return as_tuple(combine(columns(totals), flat(durations)));
  });
  module.def("average_excess", [](const Array<double>& excess, const Array<double>& durations) {
    return as_tuple(average_excess(flat(excess), flat(durations)));
  });
  module.def("take_off_average", [](const Array<double>& totals, const Array<double>& timed,
                                    const Array<double>& excess, const Array<double>& durations) {
    Eigen::ArrayXXd result = columns(totals);
    take_off_average(result, columns(timed), flat(excess), flat(durations));
    return copy_of(result).reshape({totals.shape(0), totals.shape(1)});
  });
}

}  // namespace

void bind_runs(py::module_& module) {
  bind_weighing(module);
  bind_combining(module);
  module.attr("BATCHES") = kBatches;
  module.attr("LARGEST_REWARD") = kLargestReward;
  py::class_<Sampler, std::shared_ptr<Sampler>>(module, "Sampler", py::module_local())
      .def_property_readonly("best_lanes", &Sampler::best_lanes)
      .def_property_readonly("size", &Sampler::size);
  py::class_<Batch>(module, "Batch", py::module_local())
      .def_readonly("baseline", &Batch::baseline)
      .def(pickled<Batch>());
  py::class_<Group>(module, "Group", py::module_local())
      .def_property_readonly("steps", &Group::steps)
      .def_property_readonly("lanes", [](const Group& group) { return group.plan().lanes; })
      .def_property_readonly("spectrum",
                             [](const Group& group) { return unpack(group.weigher().spectrum()); })
      .def("testimony", &testimony)
      .def("advance_within", &advance_within)
      .def(pickled<Group>());
  module.def("lay_out", &groups_for, "sampler"_a, "weighing"_a, "steps"_a, "open_ended"_a = false,
             "chains"_a = 0, "mixing_time"_a = 0.0, "warms_up"_a = true, "seed"_a = 0, "first_stream"_a = 0,
             "fixed_lanes"_a = 0, "block"_a = 0);
  module.def("last_rise", [](const std::vector<const Group*>& groups) {
    Spectrum pooled;
    for (const Group* group : groups) pooled.absorb(group->weigher().spectrum());
    return pooled.last_rise();
  });
  module.def("witnessed_group", &witnessed_group);
  module.def("advance", &advance_groups);
  module.def("unpack", [](const std::vector<Batch*>& batches, const Weighing& weighing, std::size_t size,
                          double baseline) { return unpack(batches, weighing, size, baseline); });
}

}  // namespace steadygrad::bindings
