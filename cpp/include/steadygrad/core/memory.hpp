#pragma once

#include <cstddef>
#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace steadygrad {

/// Aligns to cache lines, and puts large tables on huge pages: random access to them otherwise waits
/// mostly for the page table.
template <class T>
struct TableAllocator {
  using value_type = T;
  static constexpr std::size_t kHugePage = std::size_t{1} << 21U;

  TableAllocator() = default;
  template <class U>
  explicit TableAllocator(const TableAllocator<U>& /*other*/) {}
  bool operator==(const TableAllocator&) const = default;

  T* allocate(std::size_t count) {
    std::size_t bytes = count * sizeof(T);
    if (is_large(count)) bytes = (bytes + kHugePage - 1) / kHugePage * kHugePage;
    void* memory = ::operator new(bytes, alignment(count));
#ifdef MADV_HUGEPAGE
    if (is_large(count)) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return static_cast<T*>(memory);
  }

  void deallocate(T* memory, std::size_t count) { ::operator delete(memory, alignment(count)); }

 private:
  static bool is_large(std::size_t count) { return count * sizeof(T) >= kHugePage / 4; }
  static std::align_val_t alignment(std::size_t count) {
    return std::align_val_t{is_large(count) ? kHugePage : 64};
  }
};

template <class T>
using Table = std::vector<T, TableAllocator<T>>;

}  // namespace steadygrad
