#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/dense/interleaved.hpp>
#include <spargo/direct/new_values.hpp>
#include <spargo/sparse/for_each_row.hpp>
#include <string>

namespace spargo {
namespace detail {

/// Returns the first local row whose diagonal is zero.
template <class Matrix>
SPARGO_LAUNCHER Smallest<int> invert_diagonal(const Matrix& A, typename Matrix::scalar_type* inverse) {
  using Scalar = typename Matrix::scalar_type;
  return for_each_row<Smallest<int>>(
      A, "spargo::jacobi::invert", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        Scalar diagonal = 0;
        for (int k = 0; k < row.length; ++k) diagonal += row.column(k) == i ? row.values[k] : Scalar(0);
        inverse[i] = Scalar(1) / diagonal;
        return diagonal == Scalar(0) ? Smallest<int>{i} : Smallest<int>{};
      });
}

/// z = d .* r, for `Width` interleaved columns.
template <int Width = 1, class Scalar, class Device>
SPARGO_LAUNCHER void multiply_elements(const Vector<Scalar, Device>& d, const Vector<Scalar, Device>& r,
                                       const Vector<Scalar, Device>& z) {
  const Layout layout = Width == 1 ? d.layout() : d.layout().scaled(Width);
  require_layout(r.layout(), layout, "r");
  require_layout(z.layout(), layout, "z");
  const Scalar* ds = d.data();
  const Scalar* rs = r.data();
  Scalar* zs = z.data();
  for_each_interleaved<Width>(
      d.context(), Traffic("spargo::jacobi", d.local_size(), (2 * Width + 1) * sizeof(Scalar)), d.local_size(),
      KOKKOS_LAMBDA(int i, int c) { zs[i * Width + c] = ds[i] * rs[i * Width + c]; });
}

}  // namespace detail

/// Divides by the diagonal. Copies share it.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
class Jacobi {
 public:
  using vector_type = Vector<Scalar, Device>;

  /// Throws if a diagonal entry is zero or missing. Collective.
  template <class Index, class Offset>
  explicit Jacobi(const CrsMatrix<Scalar, Device, Index, Offset>& A)
      : inverse_(vector_type::uninitialized(A.row_layout(), A.context().pooled())) {
    update(A);
  }

  /// From the inverse of the diagonal, for an operator without a matrix. It is not copied.
  static Jacobi from_inverse(const vector_type& inverse) { return Jacobi(inverse); }

  /// Takes new values, on any pattern. Collective.
  template <class Index, class Offset>
  void update(const CrsMatrix<Scalar, Device, Index, Offset>& A) {
    require_square(A, "Jacobi");
    require_layout(A.row_layout(), inverse_.layout(), "the new matrix");
    readiness_.change(A.communicator(), [&] {
      detail::require_finite_rows(A, "Jacobi");
      const Smallest<int> zero = detail::invert_diagonal(A.on(inverse_.context()), inverse_.data());
      if (zero.found())
        fail("Jacobi: zero diagonal in global row {}. Use spargo::solve, or no preconditioner",
             A.row_layout().first() + zero.value);
    });
  }

  /// r and z may be the same vector.
  void apply(const vector_type& r, const vector_type& z) const {
    readiness_.require("Jacobi");
    detail::multiply_elements(inverse_, r, z);
  }
  /// The same for `Width` interleaved columns, as a function `(r, z)`.
  template <int Width>
  [[nodiscard]] auto interleaved() const {
    return [inverse = inverse_, readiness = readiness_](const vector_type& r, const vector_type& z) {
      readiness.require("Jacobi");
      detail::multiply_elements<Width>(inverse, r, z);
    };
  }
  static std::string name() { return "Jacobi"; }

 private:
  explicit Jacobi(vector_type inverse) : inverse_(std::move(inverse)) {}

  vector_type inverse_;
  detail::Readiness readiness_;
};

}  // namespace spargo
