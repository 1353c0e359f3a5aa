#pragma once

#include <Kokkos_Core.hpp>

// What kernels can reduce: any type whose `T{}` is neutral and whose `+=` joins. Numbers qualify, and so do these.

namespace spargo {

/// The result of a kernel that reduces nothing.
struct Nothing {
  KOKKOS_FORCEINLINE_FUNCTION void operator+=(Nothing /*unused*/) {}
};

/// N sums in one pass.
template <class T, int N>
struct Sums {
  T value[N] = {};

  KOKKOS_FORCEINLINE_FUNCTION T& operator[](int k) { return value[k]; }
  KOKKOS_FORCEINLINE_FUNCTION const T& operator[](int k) const { return value[k]; }
  KOKKOS_FORCEINLINE_FUNCTION void operator+=(const Sums& other) {
    for (int k = 0; k < N; ++k) value[k] += other.value[k];
  }
};

/// The largest value, or the lowest that T can hold. NaN is passed over.
template <class T>
struct Largest {
  T value = Kokkos::Experimental::finite_min_v<T>;

  KOKKOS_FORCEINLINE_FUNCTION void operator+=(Largest other) { value = other.value > value ? other.value : value; }
};

/// The smallest value, or the highest that T can hold. NaN is passed over.
template <class T>
struct Smallest {
  T value = Kokkos::Experimental::finite_max_v<T>;

  KOKKOS_FORCEINLINE_FUNCTION void operator+=(Smallest other) { value = other.value < value ? other.value : value; }
  [[nodiscard]] bool found() const { return value != Smallest().value; }
};

namespace detail {

/// Calls `body` and adds its result to `sum`, unless nothing is reduced.
template <class Sum, class Body, class... Arguments>
KOKKOS_FORCEINLINE_FUNCTION void add_result(Sum& sum, const Body& body, const Arguments&... arguments) {
  if constexpr (std::is_same_v<Sum, Nothing>) {
    body(arguments...);
  } else {
    sum += body(arguments...);
  }
}

}  // namespace detail
}  // namespace spargo
