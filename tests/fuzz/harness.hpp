#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/core/error.hpp>
#include <stdexcept>

namespace fuzz {

inline void start_kokkos() { static const Kokkos::ScopeGuard kokkos; }

/// Ends the run: nothing catches this exception.
inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

/// `work` may refuse its input, but only with a `spargo::Error`.
template <class Work>
void may_refuse(const Work& work) {
  start_kokkos();
  try {
    work();
  } catch (const spargo::Error& error) {
    require(*error.what() != '\0', "an error has no message");
  }
}

/// Not even with that.
template <class Work>
void must_accept(const Work& work) {
  try {
    work();
  } catch (const spargo::Error& error) {
    require(false, error.what());
  }
}

}  // namespace fuzz
