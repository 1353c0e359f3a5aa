#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/multigrid/level.hpp>
#include <spargo/sparse/compact_matrix.hpp>

namespace spargo::detail {

/// The epilogue of both transfers: y = scale * product, or y += weight * product.
template <class Scalar, bool MayScale = true>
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
    if (MayScale && scale != nullptr) product = Scalar(scale[i] * DoubleOf<Scalar>(product));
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
    restrict_columns<1>(fine, coarse);
  }
  void add_correction(const Level<Scalar, Device>& coarse, const Level<Scalar, Device>& fine) override {
    correct_columns<1>(coarse, fine);
  }

  /// The same for levels with `Width` interleaved columns.
  template <int Width>
  void restrict_columns(const Level<Scalar, Device>& fine, const Level<Scalar, Device>& coarse) const {
    const TransferRow<Scalar> row{coarse.b.data(), coarse.row_scale.data(), false};
    restriction_.template multiply_rows<Width>(
        Traffic("spargo::multigrid::restrict", coarse.b.local_size(), row.row_bytes()), fine.r, row);
  }
  template <int Width>
  void correct_columns(const Level<Scalar, Device>& coarse, const Level<Scalar, Device>& fine) const {
    // Single columns share one kernel with the restriction, which compiles faster.
    const TransferRow<Scalar, Width == 1> row{fine.x.data(), nullptr, true, weight_};
    prolongation_.template multiply_rows<Width>(
        Traffic("spargo::multigrid::prolong", fine.x.local_size(), row.row_bytes()), coarse.x, row);
  }

 private:
  RealOf<Scalar> weight_;
  CompactMatrix<Scalar, Device, Index, Offset> prolongation_;
  CompactMatrix<Scalar, Device, Index, Offset> restriction_;
};

}  // namespace spargo::detail
