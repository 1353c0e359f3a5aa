#pragma once

#include <Kokkos_Core.hpp>
#include <optional>
#include <spargo/direct/new_values.hpp>
#include <spargo/precond/line_factors.hpp>
#include <spargo/sparse/find_columns.hpp>
#include <spargo/sparse/pattern_guard.hpp>
#include <string>

namespace spargo {
namespace detail {

template <class Matrix, class Value>
SPARGO_LAUNCHER void read_bands(const Matrix& A, const LineBands<Value>& bands) {
  for_each_row(
      A, "spargo::lines::read", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) { bands.read(i, row); });
}

}  // namespace detail

/// The lines of a `LineSolver`.
template <DeviceType Device = DefaultDevice>
struct LineOptions {
  int block_size = 1;                          ///< the unknowns of a node
  std::optional<ColumnMap<Device>> columns{};  ///< if empty, the chains of the matrix's strongest couplings

  template <class List>
  void fields(List& list) {
    list("block-size", block_size, "The unknowns of a node, which are consecutive rows");
  }
};

/// Solves with the block-tridiagonal part of a matrix along the columns of a mesh, without pivoting. A column that
/// several ranks share is cut between them. Copies share the factors.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
class LineSolver {
 public:
  using vector_type = Vector<Scalar, Device>;

  /// Throws if a pivot is zero. Collective.
  template <class Index, class Offset>
  explicit LineSolver(const CrsMatrix<Scalar, Device, Index, Offset>& A, const LineOptions<Device>& options = {})
      : rows_(A.row_layout()), guard_(A.pattern()), factors_(A.communicator().collectively([&] {
          require_square(A, "LineSolver");
          if (options.block_size < 1) fail("LineSolver: block_size is {}, but must be at least 1", options.block_size);
          return Factors(options.columns ? detail::given_columns(A.context().pooled(), A.row_layout(),
                                                                 options.block_size, *options.columns)
                                         : detail::find_columns(A, options.block_size));
        })) {
    factor(A);
  }

  /// Takes new values on the same pattern, and keeps the columns. Collective.
  template <class Index, class Offset>
  void update(const CrsMatrix<Scalar, Device, Index, Offset>& A) {
    guard_.require_same(A.pattern(), "LineSolver");
    factor(A);
  }

  /// r and z may be the same vector.
  void apply(const vector_type& r, const vector_type& z) const {
    readiness_.require("LineSolver");
    require_layout(r.layout(), rows_, "r");
    require_layout(z.layout(), rows_, "z");
    factors_.solve(r.data(), z.data());
  }
  static std::string name() { return "line Jacobi"; }

 private:
  using Factors = detail::LineFactors<Scalar, Device>;

  template <class Matrix>
  void factor(const Matrix& A) {
    readiness_.change(A.communicator(), [&] {
      detail::require_finite_rows(A, "LineSolver");
      const auto zero =
          factors_.factor([&](const auto& bands) { detail::read_bands(A.on(factors_.context()), bands); }).zero_row;
      if (zero.found()) {
        fail("LineSolver: the pivot of global row {} is zero or not finite. Anchor its column, or use spargo::solve",
             rows_.first() + zero.value);
      }
    });
  }

  Layout rows_;
  detail::PatternGuard guard_;
  Factors factors_;
  detail::Readiness readiness_;
};

}  // namespace spargo
