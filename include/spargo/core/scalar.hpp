#pragma once

#include <Kokkos_Core.hpp>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace spargo {

/// Numbers rows and columns across all ranks. Within a rank they are numbered by `int`.
using GlobalIndex = std::int64_t;

/// float or double.
template <class T>
concept RealScalar = std::same_as<T, float> || std::same_as<T, double>;

/// A `Kokkos::complex` of float or double.
template <class T>
concept ComplexScalar = std::same_as<T, Kokkos::complex<float>> || std::same_as<T, Kokkos::complex<double>>;

/// float, double, or a `Kokkos::complex` of either.
template <class T>
concept ScalarType = RealScalar<T> || ComplexScalar<T>;

/// A 32- or 64-bit integer.
template <class T>
concept IndexType = std::integral<T> &&(sizeof(T) == 4 || sizeof(T) == 8);

/// The real type of the same precision.
template <ScalarType T>
using RealOf = std::conditional_t<sizeof(T) == (ComplexScalar<T> ? 16 : 8), double, float>;

/// The double-precision type of the same field, in which reductions run.
template <ScalarType T>
using DoubleOf = std::conditional_t<ComplexScalar<T>, Kokkos::complex<double>, double>;

/// The single-precision type of the same field.
template <ScalarType T>
using FloatOf = std::conditional_t<ComplexScalar<T>, Kokkos::complex<float>, float>;

/// The distance from 1 to the next number of that precision.
template <ScalarType T>
inline constexpr double epsilon = Kokkos::Experimental::epsilon_v<RealOf<T>>;

/// The complex conjugate, in the type of `value`.
template <ScalarType T>
KOKKOS_FORCEINLINE_FUNCTION T conjugate(T value) {
  if constexpr (ComplexScalar<T>) value.imag() = -value.imag();
  return value;
}

/// |value|.
template <ScalarType T>
KOKKOS_FORCEINLINE_FUNCTION double magnitude(T value) {
  return Kokkos::abs(value);
}

/// |value|^2, in double precision so that no float overflows.
template <ScalarType T>
KOKKOS_FORCEINLINE_FUNCTION double squared_magnitude(T value) {
  const double real = Kokkos::real(value);
  const double imaginary = Kokkos::imag(value);
  return ComplexScalar<T> ? real * real + imaginary * imaginary : real * real;
}

/// conj(x) * y, in double precision.
template <ScalarType T>
KOKKOS_FORCEINLINE_FUNCTION DoubleOf<T> inner(T x, T y) {
  return DoubleOf<T>(conjugate(x)) * DoubleOf<T>(y);
}

/// Whether no part is NaN or infinite.
template <ScalarType T>
KOKKOS_FORCEINLINE_FUNCTION bool is_finite(T value) {
  return Kokkos::isfinite(Kokkos::real(value)) && Kokkos::isfinite(Kokkos::imag(value));
}

/// value / |value|, and 1 for 0.
template <ScalarType T>
KOKKOS_FORCEINLINE_FUNCTION T phase(T value) {
  return value == T(0) ? T(1) : value / Kokkos::abs(value);
}

}  // namespace spargo
