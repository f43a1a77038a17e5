// Walker's alias method: one 64-bit random number and one memory access for a draw from any row.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "steadygrad/core/memory.hpp"

namespace steadygrad {

/// A run of slots.
struct Row {
  std::uint32_t first, size;
};

/// The slot whose share of the range of random numbers holds this one.
inline std::size_t slot_for(Row row, std::uint64_t random) {
  return row.first + static_cast<std::size_t>((static_cast<unsigned __int128>(random) * row.size) >> 64U);
}

/// An outcome is one value of each of `Parts`.
template <class... Parts>
class AliasTable {
 public:
  struct Slot {
    /// It has 64 bits, so that a probability of 1e-12 is still drawn at its true rate.
    std::uint64_t threshold;
    /// Of the slot's own outcome, side 0, and of the one that it lends its spare share to.
    std::tuple<std::array<Parts, 2>...> parts;

    [[nodiscard]] std::size_t side(std::uint64_t random) const { return random >= threshold ? 1 : 0; }

    template <std::size_t kPart = 0>
    [[nodiscard]] auto outcome(std::uint64_t random) const {
      return get<kPart>(parts)[side(random)];
    }
  };

  void reserve(std::size_t outcomes) { slots_.reserve(outcomes); }

  /// Adds an outcome to the open row, unless it cannot happen.
  void add(double probability, Parts... parts) {
    if (probability <= 0) return;
    slots_.push_back({0, {std::array{parts, parts}...}});
    shares_.push_back(probability);
  }

  /// Closes the open row. Vose's pairing: each slot keeps its own share and lends the rest to a large one.
  void close_row() {
    const std::size_t size = shares_.size();
    Slot* const slots = slots_.data() + starts_.back();
    const double scale = static_cast<double>(size) / std::reduce(shares_.begin(), shares_.end());
    order_.resize(size);
    std::size_t small = 0;
    std::size_t large = size;
    for (std::uint32_t k = 0; k < size; ++k) {
      shares_[k] *= scale;
      order_[shares_[k] < 1 ? small++ : --large] = k;
    }
    for (std::size_t next = 0; next < large && large < size; ++next) {
      const std::uint32_t lender = order_[next];
      const std::uint32_t borrower = order_[large];
      slots[lender].threshold = threshold(lender, size, shares_[lender]);
      [&]<std::size_t... kPart>(std::index_sequence<kPart...>) {
        ((get<kPart>(slots[lender].parts)[1] = get<kPart>(slots[borrower].parts)[0]), ...);
      }(std::index_sequence_for<Parts...>{});
      shares_[borrower] = (shares_[borrower] + shares_[lender]) - 1;
      if (shares_[borrower] < 1) ++large;
    }
    shares_.clear();
    starts_.push_back(static_cast<std::uint32_t>(slots_.size()));
  }

  [[nodiscard]] std::size_t rows() const { return starts_.size() - 1; }
  [[nodiscard]] Row row(std::size_t index) const {
    return {starts_[index], starts_[index + 1] - starts_[index]};
  }
  [[nodiscard]] std::span<const Slot> slots() const { return slots_; }
  [[nodiscard]] std::span<Slot> slots() { return slots_; }

  /// Plain pointers, which a loop can keep in registers while it writes elsewhere.
  struct Reader {
    const Slot* slots;
    const std::uint32_t* starts;

    [[nodiscard]] const Slot* find(std::size_t row, std::uint64_t random) const {
      return slots + slot_for({starts[row], starts[row + 1] - starts[row]}, random);
    }
  };

  [[nodiscard]] Reader reader() const { return {slots_.data(), starts_.data()}; }
  [[nodiscard]] auto draw(std::size_t row, std::uint64_t random) const {
    return reader().find(row, random)->outcome(random);
  }

 private:
  /// The random number that cuts a slot's range after `share` of it.
  static std::uint64_t threshold(std::size_t slot, std::size_t slots, double share) {
    using Wide = unsigned __int128;
    return static_cast<std::uint64_t>(((Wide{slot} << 64U) + static_cast<std::uint64_t>(share * 0x1p64)) /
                                      slots);
  }

  Table<Slot> slots_;
  Table<std::uint32_t> starts_{0};
  std::vector<double> shares_;
  std::vector<std::uint32_t> order_;
};

}  // namespace steadygrad
