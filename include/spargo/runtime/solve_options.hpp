#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <spargo/dense/multi_vector.hpp>
#include <spargo/krylov/options.hpp>

namespace spargo {

/// The Krylov method of `solve`.
enum class Method : std::uint8_t { automatic, cg, gmres, fgmres, bicgstab };
/// Their names as text.
constexpr auto words(Method /*type*/) { return std::array{"automatic", "cg", "gmres", "fgmres", "bicgstab"}; }

/// The kind of preconditioner of `solve`.
enum class Preconditioning : std::uint8_t { automatic, amg, jacobi, chebyshev, none, ilu, direct };
/// Their names as text.
constexpr auto words(Preconditioning /*type*/) {
  return std::array{"automatic", "amg", "jacobi", "chebyshev", "none", "ilu", "direct"};
}

/// The options of `solve` and `Solver`.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
struct SolveOptions {
  /// Of norm(b); 1e-8, or 1e-4 in single precision.
  std::optional<double> rtol{};
  /// A residual norm that is small enough whatever b is.
  double atol = 0;
  /// Of all attempts together.
  int max_iterations = 10000;
  /// Hears of every iteration of every attempt.
  Monitor monitor{};
  /// The one Krylov method to use.
  Method method = Method::automatic;
  /// The one kind to use.
  Preconditioning preconditioner = Preconditioning::automatic;
  /// The unknowns of a node, which are consecutive rows.
  int block_size = 1;
  /// Of the nodes of a solid, interleaved like its displacements.
  Vector<RealOf<Scalar>, Device> coordinates{};
  /// For multigrid; if empty, the rigid-body modes of `coordinates`.
  MultiVector<Scalar, Device> near_null_space{};
  /// What a singular A maps to zero; constants need no naming.
  MultiVector<Scalar, Device> null_space{};
  /// The most bytes for exact factors; by default half the machine's.
  std::optional<double> memory_limit{};

  /// Lists the fields for options as text.
  template <class List>
  void fields(List& list) {
    list("rtol", rtol, "The residual norm to reach, over that of b; 1e-8, or 1e-4 in single precision");
    list("atol", atol, "A residual norm that is small enough whatever b is");
    list("max-iterations", max_iterations, "The most iterations of all attempts together");
    list("method", method, "The one Krylov method to use");
    list("pc", preconditioner, "The one kind of preconditioner to use");
    list("block-size", block_size, "The unknowns of a node, which are consecutive rows");
    list("memory-limit", memory_limit, "The most bytes for exact factors; by default half of the machine's memory");
  }

  /// Throws if a field is out of its range.
  void check() const {
    KrylovOptions{rtol, atol, max_iterations}.check();
    if (block_size < 1) fail("solve: block_size is {}, but must be at least 1", block_size);
    if (!(memory_limit.value_or(0) >= 0)) fail("solve: memory_limit must not be negative or NaN");
    if (coordinates.size() > 0 && near_null_space.empty() && block_size != 2 && block_size != 3)
      fail("solve: coordinates need a block_size of 2 or 3, not {}. Give a near_null_space instead", block_size);
  }
};

}  // namespace spargo
