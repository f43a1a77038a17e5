#pragma once

#include <numeric>
#include <span>
#include <vector>

namespace steadygrad::solving {

/// Lists of items, one for each key, filled by a counting sort.
template <class Item>
class Buckets {
 public:
  Buckets() = default;

  /// `visit(add)` calls `add(key, item)` for every item, and is run twice.
  template <class Visit>
  Buckets(int keys, Visit visit) : starts_(keys + 2) {
    visit([&](int key, const Item&) { ++starts_[key + 2]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    items_.resize(starts_.back());
    visit([&](int key, const Item& item) { items_[starts_[key + 1]++] = item; });
  }

  /// The items of the keys from `first` up to, but without, `last`.
  [[nodiscard]] std::span<const Item> between(int first, int last) const {
    return std::span(items_).subspan(starts_[first], starts_[last] - starts_[first]);
  }

  [[nodiscard]] std::span<const Item> of(int key) const { return between(key, key + 1); }

 private:
  std::vector<std::size_t> starts_;
  std::vector<Item> items_;
};

}  // namespace steadygrad::solving
