// Bytes from plain state and back, so that a stream or a group of chains can be saved or sent.
// A type takes part by listing its members: `void members(auto& visit) { visit(a, b); }`.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "steadygrad/core/error.hpp"

namespace steadygrad {
namespace detail {

template <class Transfer>
struct Walker {
  Transfer transfer;

  template <class... Members>
  void operator()(Members&... members) {
    (walk(members), ...);
  }

  template <class T>
  void walk(T& value) {
    if constexpr (requires { value.members(*this); }) {
      value.members(*this);
    } else {
      static_assert(std::is_trivially_copyable_v<T>);
      transfer(&value, sizeof value);
    }
  }

  template <class T, class Allocator>
  void walk(std::vector<T, Allocator>& values) {
    std::uint64_t size = values.size();
    walk(size);
    values.resize(size);
    if constexpr (std::is_arithmetic_v<T>) {
      if (size > 0) transfer(values.data(), size * sizeof(T));
    } else {
      for (T& value : values) walk(value);
    }
  }
};

}  // namespace detail

template <class T>
std::string to_bytes(T& value) {
  std::string bytes;
  auto write = [&](const void* data, std::size_t size) {
    bytes.append(static_cast<const char*>(data), size);
  };
  detail::Walker<decltype(write)>{write}(value);
  return bytes;
}

template <class T>
T from_bytes(std::string_view bytes) {
  auto read = [&](void* data, std::size_t size) {
    if (size > bytes.size()) refuse("The saved state is cut short. Save it again.");
    std::memcpy(data, bytes.data(), size);
    bytes.remove_prefix(size);
  };
  T value;
  detail::Walker<decltype(read)>{read}(value);
  if (!bytes.empty()) refuse("The saved state is longer than this version expects. Save it again.");
  return value;
}

}  // namespace steadygrad
