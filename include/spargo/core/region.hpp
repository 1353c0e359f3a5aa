#pragma once

#include <Kokkos_Core.hpp>

namespace spargo {

/// A Kokkos Tools region that lasts as long as this object. Without a tool it costs one test.
class Region {
 public:
  explicit Region(const char* label) : is_open_(Kokkos::Tools::profileLibraryLoaded()) {
    if (is_open_) Kokkos::Profiling::pushRegion(label);
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  Region(Region&&) = delete;
  Region& operator=(Region&&) = delete;
  ~Region() {
    if (is_open_) Kokkos::Profiling::popRegion();
  }

 private:
  bool is_open_;
};

}  // namespace spargo
