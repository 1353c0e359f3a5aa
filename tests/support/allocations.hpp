#pragma once

#include <support/tool_events.hpp>

namespace test {

/// How often Kokkos allocates during `work()`.
template <class Work>
int allocations_during(const Work& work) {
  return static_cast<int>(events_during(spargo::Context<>(), work).allocations.size());
}

}  // namespace test
