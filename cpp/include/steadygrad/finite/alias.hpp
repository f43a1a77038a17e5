// Walker's alias method: one 64-bit random number and one memory access for a draw from any row.
#pragma once

#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "steadygrad/core/memory.hpp"

namespace steadygrad {

/// A run of slots.
struct Row {
  std::uint32_t first, size;
};

/// The slot that a random number picks, and what is left of the number. Thresholds have 64 bits, so that
/// a probability of 1e-12 is still drawn at its true rate.
struct Pick {
  std::size_t slot;
  std::uint64_t rest;
};

inline Pick pick(Row row, std::uint64_t random) {
  const auto scaled = static_cast<unsigned __int128>(random) * row.size;
  return {row.first + static_cast<std::size_t>(scaled >> 64U), static_cast<std::uint64_t>(scaled)};
}

template <class Outcome>
class AliasTable {
 public:
  struct Slot {
    std::uint64_t threshold;
    Outcome outcomes[2];  // NOLINT(modernize-avoid-c-arrays): std::array would undo packing

    [[nodiscard]] std::size_t side(std::uint64_t rest) const { return rest >= threshold ? 1 : 0; }
  };

  void reserve(std::size_t outcomes) { slots_.reserve(outcomes); }

  /// Adds an outcome to the open row, unless it cannot happen.
  void add(double probability, Outcome outcome) {
    if (probability <= 0) return;
    slots_.push_back({0, {outcome, outcome}});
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
      slots[lender].threshold = static_cast<std::uint64_t>(shares_[lender] * 0x1p64);
      slots[lender].outcomes[1] = slots[borrower].outcomes[0];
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

  /// The first half of a draw. Picking for many lanes before resolving any overlaps their cache misses.
  [[nodiscard]] Pick prefetch(std::size_t index, std::uint64_t random) const {
    const Pick picked = pick(row(index), random);
    __builtin_prefetch(slots_.data() + picked.slot);
    return picked;
  }

  [[nodiscard]] Outcome resolve(Pick picked) const {
    const Slot& slot = slots_[picked.slot];
    return slot.outcomes[slot.side(picked.rest)];
  }

  [[nodiscard]] Outcome draw(std::size_t index, std::uint64_t random) const {
    return resolve(pick(row(index), random));
  }

 private:
  Table<Slot> slots_;
  Table<std::uint32_t> starts_{0};
  std::vector<double> shares_;
  std::vector<std::uint32_t> order_;
};

}  // namespace steadygrad
