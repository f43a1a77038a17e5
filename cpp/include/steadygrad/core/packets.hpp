// Vector registers, through Eigen's portable wrappers.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstddef>

namespace steadygrad::packets {

template <class T>
using Packet = typename Eigen::internal::packet_traits<T>::type;
using Floats = Packet<float>;

template <class T>
inline constexpr std::size_t kSize = Eigen::internal::packet_traits<T>::size;
static_assert(kSize<float> == 2 * kSize<double>, "Networks need a processor with vector registers.");

/// Rounds up to whole packets of floats.
constexpr std::size_t padded(std::size_t count) {
  return (count + kSize<float> - 1) / kSize<float> * kSize<float>;
}

template <class T>
Packet<T> load(const T* from) {
  return Eigen::internal::ploadu<Packet<T>>(from);
}

template <class T>
void store(T* to, const Packet<T>& packet) {
  Eigen::internal::pstoreu(to, packet);
}

template <class T>
Packet<T> all(T value) {
  return Eigen::internal::pset1<Packet<T>>(value);
}

inline Floats narrow(const Packet<double>& low, const Packet<double>& high) {
  return Eigen::internal::pcast<Packet<double>, Floats>(low, high);
}

/// A loop that the compiler may vectorise: no turn may read what another writes.
[[gnu::always_inline]] inline void each(std::size_t count, auto visit) {
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
  for (std::size_t k = 0; k < count; ++k) visit(k);
}

/// Rows are too short to repay a call to the library.
inline void copy(const float* from, std::size_t count, float* to) {
  std::size_t k = 0;
  for (; k + kSize<float> <= count; k += kSize<float>) store(to + k, load(from + k));
  if (k < count) std::copy(from + k, from + count, to + k);
}

/// Whether every value lies from `low` to `high`. NaN does not.
inline bool all_within(const double* values, std::size_t count, double low, double high) {
  std::size_t inside = 0;
  for (std::size_t k = 0; k < count; ++k)
    inside += (values[k] >= low ? 1U : 0U) & (values[k] <= high ? 1U : 0U);
  return inside == count;
}

}  // namespace steadygrad::packets
