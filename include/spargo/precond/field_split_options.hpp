#pragma once

#include <array>
#include <cstdint>
#include <spargo/precond/factory.hpp>
#include <vector>

namespace spargo {

/// How the solutions of the fields are combined.
enum class FieldSplitVariant : std::uint8_t {
  additive,        ///< each alone: block Jacobi
  multiplicative,  ///< each with what the earlier ones found: block Gauss-Seidel
  schur            ///< the first of two is eliminated, and the second solves with S = A11 - A10 A00^-1 A01
};
constexpr auto words(FieldSplitVariant /*type*/) { return std::array{"additive", "multiplicative", "schur"}; }

/// The factors of A = L D U that a Schur split inverts.
enum class SchurFactors : std::uint8_t {
  diagonal,  ///< D with -S in place of S, which is definite for a symmetric saddle point, as MINRES needs
  lower,     ///< L D
  upper,     ///< D U
  full       ///< all three, at two solves with the first field
};
constexpr auto words(SchurFactors /*type*/) { return std::array{"diagonal", "lower", "upper", "full"}; }

/// The matrix from which the solver of the Schur complement is made, unless the user gives one.
enum class SchurApproximation : std::uint8_t {
  diagonal,  ///< A11 - A10 diag(A00)^-1 A01
  block      ///< A11
};
constexpr auto words(SchurApproximation /*type*/) { return std::array{"diagonal", "block"}; }

/// The fields are the `index_sets`; without those, the components of nodes; without either, the second field is
/// the rows whose diagonal is zero or has the rarer sign, as in a saddle point problem.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
struct FieldSplitOptions {
  FieldSplitVariant variant = FieldSplitVariant::multiplicative;  ///< how the fields are combined
  /// For each field its rows on this rank, counted from the rank's first. Every row is in one.
  std::vector<Array<int, Device>> index_sets{};
  int block_size = 1;             ///< the unknowns of a node
  std::vector<int> components{};  ///< the field of each unknown of a node; if empty, one for each
  /// For each field, makes the solver of its block; where there is none, ILU(0) with an overlap between ranks.
  std::vector<PreconditionerFactory<Scalar, Device>> solvers{};
  SchurFactors schur_factors = SchurFactors::upper;                       ///< that a Schur split inverts
  SchurApproximation schur_approximation = SchurApproximation::diagonal;  ///< unless a matrix is given
  int schur_iterations = 0;  ///< the most on the true Schur complement; 0 for none
  double schur_rtol = 1e-2;  ///< the tolerance of those iterations

  template <class List>
  void fields(List& list) {
    list("variant", variant, "How the solutions of the fields are combined");
    list("block-size", block_size, "The unknowns of a node, which are consecutive rows");
    list("components", components, "The field of each unknown of a node, such as 0,0,0,1; if empty, one for each");
    list("schur-factors", schur_factors, "The factors of the block LDU factorisation that are inverted");
    list("schur-approximation", schur_approximation, "A11 - A10 diag(A00)^-1 A01, or the block A11 alone");
    list("schur-iterations", schur_iterations, "The most iterations on the true Schur complement; 0 for none");
    list("schur-rtol", schur_rtol, "The tolerance of those iterations");
  }

  void check() const {
    if (block_size < 1) fail("FieldSplit: block_size is {}, but must be at least 1", block_size);
    if (!index_sets.empty() && (block_size > 1 || !components.empty()))
      fail("FieldSplit: give either index_sets, or a block_size and components");
    if (!components.empty() && std::ssize(components) != block_size)
      fail("FieldSplit: {} components were given for a block_size of {}", components.size(), block_size);
    for (const int field : components) {
      if (field < 0 || field >= block_size) fail("FieldSplit: the field {} is outside [0, {})", field, block_size);
    }
    if (schur_iterations < 0 || !(schur_rtol >= 0))
      fail("FieldSplit: schur_iterations and schur_rtol must not be negative");
  }
};

}  // namespace spargo
