// Advances groups on threads that live only for the call, so a forked child inherits nothing broken.
#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <span>
#include <vector>

#include "steadygrad/run/group.hpp"

namespace steadygrad {

/// Weighs `steps` more steps of each lane, in `slices` batches for each group; returns them group by group.
/// `watcher` runs on the calling thread, some 20 times a second, with the steps since it last ran.
// NOLINTNEXTLINE(readability-function-cognitive-complexity): its lambdas count as nesting
inline std::vector<Batch> advance(const Sampler& sampler, std::span<Group* const> groups, std::uint64_t steps,
                                  std::size_t slices, std::size_t threads, const Watcher& watcher = {}) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kPause{50};
  struct Stopped : std::exception {};

  std::vector<Batch> batches(groups.size() * slices);
  std::atomic<std::size_t> next_group = 0;
  std::atomic<std::uint64_t> unreported = 0;
  std::atomic<bool> stop = false;
  Clock::time_point last_report = Clock::now();
  const auto report = [&] {
    if (!watcher || Clock::now() - last_report < kPause) return;
    watcher(unreported.exchange(0));
    last_report = Clock::now();
  };
  const auto work = [&](bool reports) {
    const Watcher count = [&](std::uint64_t sampled) {
      if (stop) throw Stopped{};
      unreported += sampled;
      if (reports) report();
    };
    try {
      for (std::size_t g = next_group++; g < groups.size(); g = next_group++) {
        for (std::size_t slice = 0; slice < slices; ++slice) {
          const std::uint64_t share = (steps / slices) + (slice < steps % slices ? 1 : 0);
          batches[(g * slices) + slice] = groups[g]->advance(sampler, share, count);
        }
        groups[g]->release_spare_memory();
      }
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the thread that failed has the cause
    } catch (...) {
      stop = true;
      throw;
    }
  };

  std::vector<std::future<void>> helpers;  // their destructors join
  try {
    for (std::size_t k = 1; k < std::min(threads, groups.size()); ++k) {
      helpers.push_back(std::async(std::launch::async, work, false));
    }
    work(true);
    for (std::future<void>& helper : helpers) {
      while (helper.wait_for(kPause) == std::future_status::timeout) report();
      helper.get();
    }
  } catch (...) {
    stop = true;
    throw;
  }
  if (watcher) watcher(unreported);
  return batches;
}

}  // namespace steadygrad
