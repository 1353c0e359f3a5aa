#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/multigrid/level.hpp>
#include <spargo/sparse/compact_matrix.hpp>

namespace spargo::detail {

/// The epilogue of both transfers: y = scale * product, or y += weight * product.
template <class Scalar>
struct TransferRow {
  Scalar* y;
  const DoubleOf<Scalar>* scale;  ///< null for 1
  bool add;
  RealOf<Scalar> weight = 1;

  [[nodiscard]] std::size_t row_bytes() const {
    return (add ? 2 : 1) * sizeof(Scalar) + (scale != nullptr ? sizeof(*scale) : 0);
  }

  KOKKOS_FORCEINLINE_FUNCTION void look_ahead(int i) const {
    if (scale != nullptr) fetch_early(scale + i);
    if (add) fetch_early(y + i);
  }
  KOKKOS_FORCEINLINE_FUNCTION void operator()(int i, Scalar product) const {
    if (scale != nullptr) product = Scalar(scale[i] * DoubleOf<Scalar>(product));
    y[i] = add ? y[i] + weight * product : product;
  }
};

/// Transfers by stored matrices.
template <class Scalar, class Device, class Index, class Offset>
class MatrixTransfer final : public Transfer<Scalar, Device> {
 public:
  using Matrix = CrsMatrix<Scalar, Device, Index, Offset>;

  /// `is_fixed_point` says that their values are `Fixed16` numbers already.
  MatrixTransfer(const Matrix& prolongation, const Matrix& restriction, bool is_fixed_point, double weight = 1)
      : weight_(static_cast<RealOf<Scalar>>(weight)),
        prolongation_(prolongation, is_fixed_point),
        restriction_(restriction, is_fixed_point) {}

  void restrict_residual(const Level<Scalar, Device>& fine, const Level<Scalar, Device>& coarse) override {
    const TransferRow<Scalar> row{coarse.b.data(), coarse.row_scale.data(), false};
    restriction_.multiply_rows(Traffic("spargo::multigrid::restrict", coarse.b.local_size(), row.row_bytes()), fine.r,
                               row);
  }
  void add_correction(const Level<Scalar, Device>& coarse, const Level<Scalar, Device>& fine) override {
    const TransferRow<Scalar> row{fine.x.data(), nullptr, true, weight_};
    prolongation_.multiply_rows(Traffic("spargo::multigrid::prolong", fine.x.local_size(), row.row_bytes()), coarse.x,
                                row);
  }

 private:
  RealOf<Scalar> weight_;
  CompactMatrix<Scalar, Device, Index, Offset> prolongation_;
  CompactMatrix<Scalar, Device, Index, Offset> restriction_;
};

}  // namespace spargo::detail
