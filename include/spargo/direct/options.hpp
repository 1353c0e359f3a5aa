#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <spargo/core/error.hpp>

namespace spargo {

/// How `Direct` orders the unknowns to keep its factors sparse.
enum class FillOrdering : std::uint8_t {
  automatic,       ///< minimum degree, or dissection where that pays
  minimum_degree,  ///< approximate minimum degree, which needs Eigen
  dissection,      ///< nested dissection, by METIS if it is there
  natural          ///< as they are
};
constexpr auto words(FillOrdering /*unused*/) {
  return std::array{"automatic", "minimum-degree", "dissection", "natural"};
}

/// For `Direct`.
struct DirectOptions {
  FillOrdering ordering = FillOrdering::automatic;  ///< how to keep the factors sparse
  bool allow_singular = false;                      ///< replaces zero pivots, which solves consistent systems
  std::optional<double> memory_limit{};             ///< in bytes, for the factors and for a search for pivots
  std::optional<double> rtol{};                     ///< the relative residual that `solve` refines to

  template <class List>
  void fields(List& list) {
    list("ordering", ordering, "How to keep the factors sparse");
    list("allow-singular", allow_singular, "Replace zero pivots, which solves consistent systems, instead of failing");
    list("memory-limit", memory_limit, "Refuse factors that need more bytes; by default, more than the machine has");
    list("rtol", rtol, "The relative residual that solve refines to; 1e-8, or 1e-4 in single precision");
  }

  void check() const {
    if (!(memory_limit.value_or(0) >= 0 && rtol.value_or(0) >= 0))
      fail("Direct: memory_limit and rtol must not be negative or NaN");
  }
};

/// What a factorisation takes. The same on every rank.
struct DirectEstimate {
  double bytes = 0;    ///< of the factors, their work space and their index arrays, on the device of rank 0
  double entries = 0;  ///< stored in the factors; a solve reads each once
  double flops = 0;    ///< real additions and multiplications of one factorisation
};

}  // namespace spargo
