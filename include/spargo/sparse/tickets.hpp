#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <concepts>
#include <cstddef>
#include <spargo/core/algorithms.hpp>
#include <spargo/core/team.hpp>

namespace spargo::detail {

/// Reads a word that another thread may be writing. `Kokkos::atomic_load` is a loop of compare-and-swap, which many
/// waiting threads cannot afford. CUDA and HIP make a volatile access a relaxed atomic one; C++ does not.
template <std::integral T>
KOKKOS_FORCEINLINE_FUNCTION T peek(const T* word) {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  return *static_cast<const volatile T*>(word);
#elif defined(__SYCL_DEVICE_ONLY__)
  return Kokkos::atomic_load(word);
#else
  return __atomic_load_n(word, __ATOMIC_RELAXED);
#endif
}

/// Writes a word for `peek`.
template <std::integral T>
KOKKOS_FORCEINLINE_FUNCTION void post(T* word, T value) {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  *static_cast<volatile T*>(word) = value;
#elif defined(__SYCL_DEVICE_ONLY__)
  Kokkos::atomic_store(word, value);
#else
  __atomic_store_n(word, value, __ATOMIC_RELAXED);
#endif
}

/// Runs tasks that wait for earlier tasks, in one launch. A GPU may start teams in any order and not all at once, so
/// each team draws the next task when it is free: whatever it then waits for belongs to a team that is running.
template <DeviceType Device>
class Tickets {
 public:
  /// The scratch memory that the queue takes from each team.
  static constexpr std::size_t own_bytes = 16;

  explicit Tickets(const Context<Device>& context)
      : context_(context), next_(filled<int>(context, "spargo::tickets", 1, 0)) {}

  /// Calls `body(team, task)` for each task in [0, tasks), on at most `shape.teams` teams.
  template <class Body>
  void run(const char* label, int tasks, TeamShape shape, const Body& body) const {
    shape.teams = std::min(shape.teams, tasks);
    shape.scratch_bytes += own_bytes;
    for_each_team(context_, label, shape, Worker<Body>{body, next_.data(), tasks, tasks + shape.teams - 1});
  }

  template <class Body>
  struct Worker {
    Body body;
    int* next;
    int tasks;
    int last_ticket;  ///< each team draws one ticket too many; who draws the last resets the queue

    KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team<Device>& team, int /*index*/) const {
      int* drawn = reinterpret_cast<int*>(team.scratch);
      Team<Device> inner = team;
      inner.scratch += own_bytes;
      for (int turn = 0;; turn ^= 1) {  // two slots spare a second barrier
        if (team.rank() == 0) {
          drawn[turn] = Kokkos::atomic_fetch_add(next, 1);
          if (drawn[turn] == last_ticket) post(next, 0);
        }
        team.barrier();
        if (drawn[turn] >= tasks) return;
        body(inner, drawn[turn]);
      }
    }
  };

 private:
  Context<Device> context_;
  Array<int, Device> next_;
};

}  // namespace spargo::detail
