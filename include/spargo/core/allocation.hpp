#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>
#include <spargo/core/error.hpp>

// Running out of memory is an `Error`, whoever notices it: Kokkos or the standard library.

namespace spargo::detail {

/// More than any machine has, and little enough to be rounded up without overflow.
inline constexpr std::size_t largest_allocation = std::size_t{1} << 60;

/// The bytes of `count` items, or an error if no array can have so many.
inline std::size_t bytes_of(const char* label, std::int64_t count, std::size_t item_bytes) {
  if (static_cast<std::size_t>(count) > largest_allocation / item_bytes)
    fail("{} cannot have {} elements", label, count);
  return count * item_bytes;
}

/// Calls `allocate()`, which asks `MemorySpace` for `bytes`. If that is refused, calls `make_room()` and asks once
/// more.
template <class MemorySpace, class Allocate, class MakeRoom>
void allocate_or_fail(const char* label, std::size_t bytes, const Allocate& allocate, const MakeRoom& make_room) {
  for (bool has_made_room = false;; has_made_room = true) {
    try {
      return allocate();
    } catch (const std::exception&) {  // Kokkos throws a plain runtime_error, after clearing CUDA's last error
      if (has_made_room) fail("out of {} memory: {} more bytes are needed for {}", MemorySpace::name(), bytes, label);
      make_room();
    }
  }
}

/// Calls `work()`, in which containers of the standard library may find no memory.
template <class Work>
void report_host_shortage(const Work& work) {
  try {
    work();
  } catch (const std::bad_alloc&) {
    fail("out of host memory");
  }
}

}  // namespace spargo::detail
