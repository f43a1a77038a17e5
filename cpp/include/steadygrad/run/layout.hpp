// How a run's steps are shared among chains, groups and batches. It never depends on the number of threads.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "steadygrad/run/group.hpp"

namespace steadygrad {

/// Student's t needs a fair number of batches to estimate a spread.
inline constexpr std::size_t kBatches = 16;

struct Request {
  /// The length of the run or, if it is `open_ended`, a guess at it.
  std::uint64_t steps = 0;
  bool open_ended = false;
  /// 0 picks the number.
  std::size_t chains = 0;
  /// The system's mixing time, if it has been observed.
  double mixing_time = 0;
  /// Whether the estimator needs each chain to forget its start.
  bool warms_up = true;
  std::uint64_t seed = 0;
  /// Groups draw from this stream and those after it.
  std::uint64_t first_stream = 0;
  /// The lanes of the only group, where the sampler holds their state; 0 otherwise.
  std::size_t fixed_lanes = 0;
};

struct Layout {
  std::vector<GroupPlan> groups;
  /// Steps of each lane that get a weight.
  std::uint64_t scored = 0;
  /// Batches that each group's steps are cut into.
  std::size_t slices = 1;
};

namespace detail {

/// Each chain adds start-up bias, and chains * sqrt(mixing time / steps) is its ratio to the noise.
inline std::size_t choose_chains(const Request& request, double memory, std::size_t packet) {
  const auto steps = static_cast<double>(request.steps);
  // Shorter chains lose more steps at their ends, which a full register repays many times over.
  const double to_fill_packet = std::min(static_cast<double>(packet), steps / (12 * memory));
  const double most = std::min(std::sqrt(steps) / 36, std::max(steps / (50 * memory), to_fill_packet));
  return most < 4 ? 1 : std::bit_floor(static_cast<std::size_t>(most));
}

}  // namespace detail

inline Layout lay_out(const Request& request, const Weighing& weighing, const Sampler& sampler) {
  if (request.steps == 0 || request.chains > request.steps) {
    refuse("steps must be at least 1, and at least the number of chains.");
  }
  const StepShape shape = sampler.shape();
  const std::size_t hold = steps_to_hold(weighing, shape, request.open_ended ? kUnlimited : request.steps);
  const double horizon = 1 / (1 - std::ranges::max(weighing.channels, {}, &Channel::beta).beta);

  // A group holds its sums, and for each lane a trace or the held steps.
  constexpr double kMemory = 0x1p28;
  const auto sums_bytes = static_cast<double>(8 * shape.size * weighing.width());
  const double lane_bytes =
      hold == kKeepTrace ? sums_bytes : static_cast<double>(hold * (16 + (4 * shape.record)));
  const auto most_groups =
      std::bit_floor(static_cast<std::size_t>(std::clamp(kMemory / sums_bytes, 2.0, 1024.0)));
  std::size_t chains = request.chains;
  std::size_t lanes = request.fixed_lanes > 0 ? request.fixed_lanes : sampler.best_lanes();
  // A network takes as long for one lane as for the widest register's.
  const std::size_t packet = shape.record > 0 ? 16 : 0;
  if (chains == 0) {
    const auto affordable = static_cast<std::size_t>(std::max(1.0, kMemory / (lane_bytes + 64)));
    chains = std::min({detail::choose_chains(request, (4 * horizon) + (2 * request.mixing_time), packet),
                       std::bit_floor(affordable), most_groups * lanes});
    if (request.fixed_lanes == 0 && chains >= 16) lanes = std::min(lanes, std::max(packet, chains / 2));
  } else if (static_cast<double>(chains) * (lane_bytes + 64) > 16 * kMemory) {
    refuse(chains, " chains would need over 4 GB at this beta. Ask for fewer.");
  }
  if (request.fixed_lanes > 0) {
    chains = lanes;
  } else {
    lanes = std::max(lanes, (chains + most_groups - 1) / most_groups);
  }

  // One chain with no baseline is the paper's algorithm, which scores every step.
  const std::uint64_t length = std::max<std::uint64_t>(1, request.steps / chains);
  const bool trims = request.warms_up && (weighing.baseline || chains > 1);
  const auto at_most_an_eighth = [&](double steps) {
    return trims ? static_cast<std::uint64_t>(std::min(steps, static_cast<double>(length) / 8)) : 0;
  };
  const bool traces = steps_to_hold(weighing, shape, request.open_ended ? kUnlimited : length) == kKeepTrace;
  const double trace_settles = traces ? 10 * horizon : 0;
  const std::uint64_t warm_up = at_most_an_eighth(
      std::max({static_cast<double>(length) / 32, 8 * request.mixing_time, trace_settles, 16.0}));
  const std::uint64_t cool_down = at_most_an_eighth(traces ? 0 : weighing.reach());

  Layout layout{.groups = {}, .scored = length - warm_up - cool_down};
  std::size_t spare = request.open_ended || request.fixed_lanes > 0 ? 0 : request.steps % chains;
  for (std::size_t first = 0; first < chains; first += lanes) {
    const std::size_t size = std::min(lanes, chains - first);
    layout.groups.push_back({.seed = request.seed,
                             .stream = request.first_stream + layout.groups.size(),
                             .lanes = size,
                             .warm_up = warm_up,
                             .limit = request.open_ended ? kUnlimited : length,
                             .spare_steps = std::min(spare, size)});
    spare -= layout.groups.back().spare_steps;
  }
  layout.slices = (kBatches + layout.groups.size() - 1) / layout.groups.size();
  return layout;
}

}  // namespace steadygrad
