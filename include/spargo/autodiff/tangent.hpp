#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/core/launch.hpp>

namespace spargo {

/// The derivatives of a number in N directions. All loops over directions are here.
template <class T, int N>
struct Tangent {
  T lanes[N];

  KOKKOS_FORCEINLINE_FUNCTION T& operator[](int k) { return lanes[k]; }
  KOKKOS_FORCEINLINE_FUNCTION const T& operator[](int k) const { return lanes[k]; }

  KOKKOS_FORCEINLINE_FUNCTION friend Tangent operator+(const Tangent& a, const Tangent& b) {
    Tangent sum;
    SPARGO_UNROLL
    for (int k = 0; k < N; ++k) sum[k] = a[k] + b[k];
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION friend Tangent operator-(const Tangent& a, const Tangent& b) {
    Tangent difference;
    SPARGO_UNROLL
    for (int k = 0; k < N; ++k) difference[k] = a[k] - b[k];
    return difference;
  }
  template <class Factor>
  KOKKOS_FORCEINLINE_FUNCTION Tangent times(const Factor& factor) const {
    Tangent product;
    SPARGO_UNROLL
    for (int k = 0; k < N; ++k) product[k] = factor * lanes[k];
    return product;
  }
};

}  // namespace spargo
