#pragma once

#include <Kokkos_Macros.hpp>
#include <cstdint>

namespace spargo {

/// The SplitMix64 generator of Steele, Lea and Flood, used as a hash.
KOKKOS_FORCEINLINE_FUNCTION constexpr std::uint64_t hash64(std::uint64_t key) {
  key += 0x9e3779b97f4a7c15ULL;
  key = (key ^ (key >> 30)) * 0xbf58476d1ce4e5b9ULL;
  key = (key ^ (key >> 27)) * 0x94d049bb133111ebULL;
  return key ^ (key >> 31);
}

/// A cheaper hash, for use on every entry of a matrix. Its high bits are the best.
KOKKOS_FORCEINLINE_FUNCTION constexpr std::uint32_t hash32(std::uint32_t key) {
  key *= 0x9e3779b1U;
  return (key ^ (key >> 15)) * 0x85ebca77U;
}

/// A number in [0, 1) that depends only on its arguments, so on no thread or rank count.
KOKKOS_FORCEINLINE_FUNCTION constexpr double uniform(std::uint64_t stream, std::uint64_t index) {
  return static_cast<double>(hash64((stream << 40) + index) >> 11) * 0x1p-53;
}

}  // namespace spargo
