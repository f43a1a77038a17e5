#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace steadygrad {

/// Squares of sums of rewards up to this size stay finite.
inline constexpr double kLargestReward = 1e100;

/// A bad matrix or argument, or a broken assumption.
class ModelError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

template <class... Parts>
[[noreturn, gnu::cold]] void refuse(const Parts&... parts) {
  throw ModelError(text(parts...));
}

}  // namespace steadygrad
