// The two matrix products of a network. Activations have a row for each unit and a column for each lane, so
// a register holds neighbouring lanes and nothing needs packing. Columns come in whole packets.
#pragma once

#include <type_traits>
#include <utility>

#include "steadygrad/core/packets.hpp"

namespace steadygrad::packets {

/// A block of sums that fills half of the registers.
inline constexpr std::size_t kBlockRows = 4;
inline constexpr std::size_t kBlockPackets = EIGEN_ARCH_DEFAULT_NUMBER_OF_REGISTERS >= 32 ? 4 : 2;
/// Dot products load both operands, so with few registers their block must fill more of them.
inline constexpr std::size_t kBlockDots = std::max<std::size_t>(kBlockPackets, 3);

/// Covers [0, count) by visit(first, size), with the sizes as constants, from the largest to the smallest.
template <std::size_t... kSizes>
[[gnu::always_inline]] inline void in_blocks(std::size_t count, auto visit) {
  std::size_t first = 0;
  const auto cover = [&](auto size) {
    for (; first + size <= count; first += size) visit(first, size);
  };
  (cover(std::integral_constant<std::size_t, kSizes>{}), ...);
}

template <std::size_t kCount>
[[gnu::always_inline]] inline void unrolled(auto visit) {
  [&]<std::size_t... k>(std::index_sequence<k...>) { (visit(k), ...); }(std::make_index_sequence<kCount>{});
}

struct Extent {
  std::size_t rows, inner, columns, stride;
};

/// Calls finish(row * stride + column, floats) over weights * in + bias. `weights` is row-major
/// (rows, inner + 1), with the bias last.
template <class T>
[[gnu::noinline, gnu::flatten]] void multiply(const T* weights, const T* in, const Extent extent,
                                              auto finish) {
  const std::size_t inner = extent.inner;
  in_blocks<kBlockPackets * kSize<T>, 2 * kSize<T>, kSize<float>>(extent.columns, [&](std::size_t column,
                                                                                      auto columns) {
    constexpr std::size_t kPackets = decltype(columns)::value / kSize<T>;
    // Fewer than eight sums would wait for one another.
    in_blocks<std::max(kBlockRows, 8 / kPackets), 1>(extent.rows, [&](std::size_t row, auto rows) {
      constexpr std::size_t kRows = decltype(rows)::value;
      const T* const block = weights + (row * (inner + 1));
      Packet<T> sums[kRows * kPackets];
      unrolled<kRows * kPackets>(
          [&](std::size_t s) { sums[s] = all(block[(s / kPackets * (inner + 1)) + inner]); });
      for (std::size_t k = 0; k < inner; ++k) {
        unrolled<kRows * kPackets>([&](std::size_t s) {
          const Packet<T> input = load(in + (k * extent.stride) + column + (s % kPackets * kSize<T>));
          sums[s] = Eigen::internal::pmadd(all(block[(s / kPackets * (inner + 1)) + k]), input, sums[s]);
        });
      }
      constexpr std::size_t kOut = decltype(columns)::value / kSize<float>;
      unrolled<kRows * kOut>([&](std::size_t s) {
        const std::size_t place = ((row + (s / kOut)) * extent.stride) + column + (s % kOut * kSize<float>);
        if constexpr (std::is_same_v<T, float>) {
          finish(place, sums[s]);
        } else {
          finish(place, narrow(sums[2 * s], sums[(2 * s) + 1]));
        }
      });
    });
  });
}

/// Writes the dot product of each row of `left` with each of the `inner` rows of `right`, row-major.
[[gnu::noinline, gnu::flatten]] inline void correlate(const float* left, const float* right,
                                                      const Extent extent, float* out) {
  in_blocks<kBlockRows, 1>(extent.rows, [&](std::size_t row, auto rows) {
    in_blocks<kBlockDots, 2, 1>(extent.inner, [&](std::size_t other, auto others) {
      constexpr std::size_t kOthers = decltype(others)::value;
      constexpr std::size_t kSums = decltype(rows)::value * kOthers;
      Floats sums[kSums];
      unrolled<kSums>([&](std::size_t s) { sums[s] = all(0.0F); });
      for (std::size_t column = 0; column < extent.columns; column += kSize<float>) {
        unrolled<kSums>([&](std::size_t s) {
          sums[s] = Eigen::internal::pmadd(load(left + ((row + (s / kOthers)) * extent.stride) + column),
                                           load(right + ((other + (s % kOthers)) * extent.stride) + column),
                                           sums[s]);
        });
      }
      unrolled<kSums>([&](std::size_t s) {
        out[((row + (s / kOthers)) * extent.inner) + other + (s % kOthers)] =
            Eigen::internal::predux(sums[s]);
      });
    });
  });
}

}  // namespace steadygrad::packets
