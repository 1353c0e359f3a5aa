#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>

namespace test {

/// How often Kokkos allocates during `work()`. It also reports zero bytes for each CUDA team launch, which is left out.
template <class Work>
int allocations_during(const Work& work) {
  static int count = 0;  // the callback cannot capture
  count = 0;
  Kokkos::Tools::Experimental::set_allocate_data_callback(
      [](Kokkos::Tools::SpaceHandle, const char*, const void*, std::uint64_t bytes) { count += bytes > 0 ? 1 : 0; });
  work();
  Kokkos::Tools::Experimental::set_allocate_data_callback(nullptr);
  return count;
}

}  // namespace test
