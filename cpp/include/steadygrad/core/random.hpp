#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>

namespace steadygrad {

/// Sixteen interleaved SFC64 generators. The numbers do not depend on how they are split between calls.
class Random {
 public:
  Random() = default;

  /// Each (seed, stream) pair gives an unrelated sequence.
  Random(std::uint64_t seed, std::uint64_t stream) {
    for (std::size_t k = 0; k < kWidth; ++k) {
      state_.a[k] = mix(seed);
      state_.b[k] = mix(stream + state_.a[k]);
      state_.c[k] = mix(k + state_.b[k]);
    }
    for (int round = 0; round < kSeedRounds; ++round) state_.next(spare_.data());
  }

  void fill(std::span<std::uint64_t> out) {
    out = use_spare(out);
    state_.next(out.data(), out.size() / kWidth);
    for (std::uint64_t& number : out.last(out.size() % kWidth)) number = (*this)();
  }

  std::uint64_t operator()() {
    if (used_ == kWidth) {
      state_.next(spare_.data());
      used_ = 0;
    }
    return spare_[used_++];
  }

 private:
  static constexpr std::size_t kWidth = 16;
  static constexpr int kSeedRounds = 12;
  using Words = std::array<std::uint64_t, kWidth>;
  /// One vector register. Compilers do not vectorise the plain loop.
  using Packet [[gnu::vector_size(std::max(16, EIGEN_MAX_STATIC_ALIGN_BYTES))]] = std::uint64_t;

  struct State {
    Words a{}, b{}, c{};
    std::uint64_t counter = 1;

    /// Writes `rounds` numbers from each generator.
    void next(std::uint64_t* out, std::size_t rounds = 1) {
      constexpr std::size_t kPackets = sizeof(Words) / sizeof(Packet);
      Packet x[kPackets], y[kPackets], z[kPackets];  // NOLINT: std::array drops the vector attribute
      std::memcpy(x, a.data(), sizeof a);
      std::memcpy(y, b.data(), sizeof b);
      std::memcpy(z, c.data(), sizeof c);
      for (std::uint64_t count = counter, end = counter += rounds; count != end; ++count) {
        for (std::size_t k = 0; k < kPackets; ++k, out += kWidth / kPackets) {
          const Packet result = x[k] + y[k] + count;
          x[k] = y[k] ^ (y[k] >> 11U);
          y[k] = z[k] + (z[k] << 3U);
          z[k] = ((z[k] << 24U) | (z[k] >> 40U)) + result;
          std::memcpy(out, &result, sizeof result);
        }
      }
      std::memcpy(a.data(), x, sizeof a);
      std::memcpy(b.data(), y, sizeof b);
      std::memcpy(c.data(), z, sizeof c);
    }
  };

  /// SplitMix64's output function.
  static std::uint64_t mix(std::uint64_t x) {
    x += 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
  }

  std::span<std::uint64_t> use_spare(std::span<std::uint64_t> out) {
    const std::size_t count = std::min(out.size(), kWidth - used_);
    std::copy_n(spare_.data() + used_, count, out.data());
    used_ += count;
    return out.subspan(count);
  }

  State state_;
  Words spare_{};
  std::size_t used_ = kWidth;
};

}  // namespace steadygrad
