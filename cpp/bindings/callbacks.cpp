// Environments written in Python, with or without a compiled loop over the lanes.
#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "bindings.hpp"
#include "steadygrad/core/error.hpp"
#include "steadygrad/simulators/environment.hpp"

namespace steadygrad::bindings {
namespace {

/// Steps the lanes. Returns 0 if any failed.
using CompiledStep = std::int64_t (*)(std::int64_t count, std::int64_t stride, const std::uint64_t* keys,
                                      const double* actions, const double* before, double* state,
                                      double* observations, double* allowed, double* rewards,
                                      double* durations);

/// The returns of each lane's finished episodes, for an environment that runs one group at a time.
struct Returns {
  struct Lane {
    double running = 0, count = 0, mean = 0, squares = 0;
  };
  std::vector<Lane> lanes;

  /// An episode ends at a step that takes time.
  void add(const Lanes& step) {
    for (std::size_t i = 0; i < std::min(step.count, lanes.size()); ++i) {
      Lane& lane = lanes[i];
      lane.running += step.rewards[i];
      if (step.durations[i] == 0) continue;
      const double surprise = lane.running - lane.mean;
      lane.mean += surprise / ++lane.count;
      lane.squares += surprise * (std::exchange(lane.running, 0) - lane.mean);
    }
  }
};

/// `start(keys)` returns (state, observations, allowed), and `step(actions, state, keys)` those and (rewards,
/// durations, ended). Each has a row for each lane, and is ignored if the shape has no use for it. A key is
/// 64 random bits. With no state, `step` gets only the actions.
class CallbackEnvironment final : public Environment {
 public:
  CallbackEnvironment(const EnvironmentShape& shape, py::object start, py::object step, CompiledStep compiled,
                      std::shared_ptr<Returns> returns)
      : shape_(shape),
        start_(std::move(start)),
        step_(std::move(step)),
        compiled_(compiled),
        returns_(std::move(returns)) {}

  CallbackEnvironment(const CallbackEnvironment&) = delete;
  CallbackEnvironment& operator=(const CallbackEnvironment&) = delete;
  CallbackEnvironment(CallbackEnvironment&&) = delete;
  CallbackEnvironment& operator=(CallbackEnvironment&&) = delete;

  ~CallbackEnvironment() override {
    const PyGILState_STATE before = PyGILState_Ensure();
    Py_XDECREF(start_.release().ptr());
    Py_XDECREF(step_.release().ptr());
    PyGILState_Release(before);
  }

  [[nodiscard]] EnvironmentShape shape() const override { return shape_; }

  void start(const Lanes& lanes, Random& random) const override {
    const std::span<const std::uint64_t> keys = draw_keys(lanes, random);
    const py::gil_scoped_acquire held;
    if (returns_) returns_->lanes.assign(lanes.count, {});
    scatter(start_(copy_of(keys)), lanes);
  }

  void step(const Lanes& lanes, Random& random) const override {
    const std::span<const std::uint64_t> keys = draw_keys(lanes, random);
    const double* state = lanes.state;
    if (compiled_ != nullptr) {
      thread_local std::vector<double> before;
      before.assign(state, state + (shape_.state_size * lanes.stride));
      state = before.data();
      if (compiled_(static_cast<std::int64_t>(lanes.count), static_cast<std::int64_t>(lanes.stride),
                    keys.data(), lanes.actions, state, lanes.state, lanes.observations, lanes.allowed,
                    lanes.rewards, lanes.durations) != 0) {
        return;
      }
      // Python repeats the step with the same keys, and so raises the user's own error.
    }
    const py::gil_scoped_acquire held;
    const py::object actions =
        shape_.actions > 0 ? indices(lanes) : gather(lanes.actions, shape_.action_size, lanes);
    scatter(shape_.state_size > 0 ? step_(actions, gather(state, shape_.state_size, lanes), copy_of(keys))
                                  : step_(actions),
            lanes);
    if (returns_) returns_->add(lanes);
  }

 private:
  static std::span<const std::uint64_t> draw_keys(const Lanes& lanes, Random& random) {
    thread_local std::vector<std::uint64_t> keys;
    keys.resize(lanes.count);
    random.fill(keys);
    return keys;
  }

  static py::object indices(const Lanes& lanes) {
    Array<std::int64_t> array(static_cast<py::ssize_t>(lanes.count));
    std::ranges::transform(std::span(lanes.actions, lanes.count), array.mutable_data(),
                           [](double action) { return static_cast<std::int64_t>(action); });
    return array;
  }

  /// Spares NumPy a list of plain numbers. False if `part` is anything else.
  static bool copy_numbers(py::handle part, std::span<double> out) {
    if (!py::isinstance<py::list>(part) || py::len(part) != out.size()) return false;
    for (std::size_t lane = 0; const py::handle item : py::reinterpret_borrow<py::list>(part)) {
      if (!py::isinstance<py::float_>(item) && !py::isinstance<py::bool_>(item)) return false;
      out[lane++] = item.cast<double>();
    }
    return true;
  }

  static py::object gather(const double* source, std::size_t rows, const Lanes& lanes) {
    Array<double> array({lanes.count, rows});
    double* out = array.mutable_data();
    for (std::size_t lane = 0; lane < lanes.count; ++lane) {
      for (std::size_t k = 0; k < rows; ++k) *out++ = source[(k * lanes.stride) + lane];
    }
    return array;
  }

  void scatter(const py::tuple& parts, const Lanes& lanes) const {
    struct Target {
      const char* name;
      double* data;
      std::size_t rows;
    };
    const std::array<Target, 6> targets{{{"states", lanes.state, shape_.state_size},
                                         {"observations", lanes.observations, shape_.observation_rows()},
                                         {"masks", lanes.allowed, shape_.masks ? shape_.actions : 0},
                                         {"rewards", lanes.rewards, 1},
                                         {"durations", lanes.durations, shape_.durations ? 1U : 0U},
                                         {"endings", lanes.ended, shape_.endings ? 1U : 0U}}};
    for (std::size_t part = 0; part < parts.size(); ++part) {
      const auto& [name, data, rows] = targets.at(part);
      if (rows == 0 || (rows == 1 && copy_numbers(parts[part], {data, lanes.count}))) continue;
      const auto array = Array<double>::ensure(parts[part]);
      if (!array || static_cast<std::size_t>(array.size()) != rows * lanes.count) {
        refuse("The environment's ", name, " must be ", rows, " number(s) each, but it returned ",
               std::string(py::repr(parts[part])).substr(0, 200), ". Make them match its spaces.");
      }
      const double* in = array.data();
      for (std::size_t lane = 0; lane < lanes.count; ++lane) {
        for (std::size_t k = 0; k < rows; ++k) data[(k * lanes.stride) + lane] = *in++;
      }
    }
  }

  EnvironmentShape shape_;
  py::object start_, step_;
  CompiledStep compiled_;
  std::shared_ptr<Returns> returns_;
};

std::shared_ptr<Environment> callback_environment(const py::object& spaces, py::object start, py::object step,
                                                  std::size_t state_size, bool masks, bool durations,
                                                  bool endings, std::uintptr_t compiled,
                                                  std::shared_ptr<Returns> returns) {
  const auto size = [&](const char* name) {
    return spaces.attr(name).cast<std::optional<std::size_t>>().value_or(0);
  };
  const EnvironmentShape shape{.observations = size("n_observations"),
                               .observation_size = size("observation_size"),
                               .actions = size("n_actions"),
                               .action_size = size("action_size"),
                               .state_size = state_size,
                               .masks = masks,
                               .durations = durations,
                               .endings = endings};
  return std::make_shared<CallbackEnvironment>(shape, std::move(start), std::move(step),
                                               std::bit_cast<CompiledStep>(compiled), std::move(returns));
}

}  // namespace

void bind_callbacks(py::module_& module) {
  using py::literals::operator""_a;
  py::class_<Returns, std::shared_ptr<Returns>>(module, "Returns", py::module_local())
      .def(py::init())
      .def("by_lane", [](const Returns& returns) {
        py::list rows;
        for (const auto& lane : returns.lanes)
          rows.append(py::make_tuple(lane.count, lane.mean, lane.squares));
        return rows;
      });
  module.def("callback_environment", &callback_environment, "spaces"_a, "start"_a, "step"_a,
             "state_size"_a = 0, "masks"_a = false, "durations"_a = false, "endings"_a = false,
             "compiled"_a = 0, "returns"_a = py::none());
}

}  // namespace steadygrad::bindings
