#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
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
    State state = state_;  // a local copy stays in registers
    for (; out.size() >= kWidth; out = out.subspan(kWidth)) state.next(out.data());
    if (!out.empty()) {
      state.next(spare_.data());
      used_ = 0;
      use_spare(out);
    }
    state_ = state;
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

  struct State {
    Words a{}, b{}, c{};
    std::uint64_t counter = 1;

    void next(std::uint64_t* __restrict out) {
#pragma GCC unroll 1  // unrolled first, the loop would not be vectorised
      for (std::size_t k = 0; k < kWidth; ++k) {
        const std::uint64_t result = a[k] + b[k] + counter;
        a[k] = b[k] ^ (b[k] >> 11U);
        b[k] = c[k] + (c[k] << 3U);
        c[k] = std::rotl(c[k], 24) + result;
        out[k] = result;
      }
      ++counter;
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
