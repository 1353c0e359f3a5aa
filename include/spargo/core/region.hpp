#pragma once

#include <fmt/format.h>

#include <Kokkos_Core.hpp>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

// What the library tells Kokkos Tools and `Profile` about its work.

namespace spargo {
namespace detail {

/// Stands between the label of a region and its multigrid level.
inline constexpr std::string_view level_mark = ", level ";

/// The bytes that kernels of this label are about to move.
struct PendingTraffic {
  const char* label = nullptr;
  std::int64_t bytes = 0;
};

/// What Kokkos Tools have no event for. Adding to it is cheaper than asking whether anybody reads it.
struct WorkTally {
  PendingTraffic traffic;
  std::int64_t messages = 0;
  std::int64_t message_bytes = 0;
  std::int64_t reductions = 0;
};
inline thread_local WorkTally work_tally;

inline void count_message(std::int64_t bytes) {
  ++work_tally.messages;
  work_tally.message_bytes += bytes;
}
inline void count_reduction() { ++work_tally.reductions; }

/// A product adds its matrix and the vector that it multiplies to the `Traffic` that its caller states.
inline void count_product(std::int64_t bytes) { work_tally.traffic.bytes += bytes; }

}  // namespace detail

/// A Kokkos Tools region that lasts as long as this object. Without a tool it costs one test.
class Region {
 public:
  explicit Region(const char* label) : is_open_(Kokkos::Tools::profileLibraryLoaded()) {
    if (is_open_) Kokkos::Profiling::pushRegion(label);
  }
  /// The work on one level of a multigrid.
  Region(const char* label, std::size_t level) : is_open_(Kokkos::Tools::profileLibraryLoaded()) {
    if (is_open_) Kokkos::Profiling::pushRegion(fmt::format("{}{}{}", label, detail::level_mark, level));
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() {
    if (is_open_) Kokkos::Profiling::popRegion();
  }

 private:
  bool is_open_;
};

/// Stands in place of a kernel's label, and states the bytes that it must read and write for each of its `items`.
/// For `multiply_rows` those are the bytes of the epilogue; the matrix adds the rest.
class Traffic {
 public:
  Traffic(const char* label, std::int64_t items, std::size_t item_bytes)
      : label_(label),
        outer_(std::exchange(detail::work_tally.traffic, {label, items * static_cast<std::int64_t>(item_bytes)})) {}
  Traffic(const Traffic&) = delete;
  Traffic& operator=(const Traffic&) = delete;
  ~Traffic() { detail::work_tally.traffic = outer_; }

  operator const char*() const { return label_; }  // NOLINT(google-explicit-constructor)

 private:
  const char* label_;
  detail::PendingTraffic outer_;
};

}  // namespace spargo
