// Times the engine without Python, and checks its gradient against a known value.
#include <chrono>
#include <iostream>
#include <map>
#include <span>
#include <string>

#include "finite.hpp"
#include "simulated.hpp"

namespace {

using Builder = bench::Workload (*)(int size);

/// By name, with what the size means.
std::map<std::string, std::pair<Builder, const char*>> workloads() {
  return {{"queue", {bench::queue, "places"}},
          {"random", {bench::random_model, "states"}},
          {"cart-pole", {bench::cart_pole, "hidden units"}},
          {"linear-gaussian", {bench::linear_gaussian, "nothing"}}};
}

/// Takes 1e8 as well as 100000000.
double count(const char* name, const std::string& typed, double most) {
  char* end = nullptr;
  const double value = std::strtod(typed.c_str(), &end);
  if (*end != '\0' || !(value >= 1 && value <= most)) {
    steadygrad::refuse(name, " must be a number from 1 to ", most, ", not '", typed, "'.");
  }
  return value;
}

bool time_and_check(const bench::Workload& workload, const steadygrad::Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const steadygrad::Estimate estimate = workload.run(options);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::cout << static_cast<double>(options.steps) / seconds.count() / 1e6 << " million steps a second\n"
            << "average reward " << estimate.average_reward << " +- "
            << estimate.average_reward_standard_error << '\n';
  if (workload.known_gradient.size() == 0) return true;
  const Eigen::ArrayXd errors = estimate.gradient - workload.known_gradient;
  const double standard_errors = errors.matrix().norm() / estimate.standard_error.matrix().norm();
  const bool agrees = standard_errors < 4;
  std::cout << "gradient " << 100 * errors.matrix().norm() / workload.known_gradient.matrix().norm()
            << "% from the known value, or " << standard_errors
            << " standard errors: " << (agrees ? "agrees" : "WRONG") << '\n';
  return agrees;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::span<char*> words(argv, argc);
  const auto known = workloads();
  if (words.size() != 5 || !known.contains(words[1])) {
    std::cerr << "usage: steadygrad-bench MODEL SIZE STEPS THREADS\n";
    for (const auto& [name, entry] : known)
      std::cerr << "  " << name << ": SIZE counts " << entry.second << '\n';
    return 2;
  }
  const steadygrad::Options options{.steps = static_cast<std::uint64_t>(count("STEPS", words[3], 1e18)),
                                    .beta = bench::kBeta,
                                    .threads = static_cast<std::size_t>(count("THREADS", words[4], 4096))};
  return time_and_check(known.at(words[1]).first(static_cast<int>(count("SIZE", words[2], 5e6))), options)
             ? 0
             : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
