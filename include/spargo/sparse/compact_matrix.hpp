#pragma once

#include <Kokkos_Core.hpp>
#include <cstdlib>
#include <spargo/sparse/interleaved_product.hpp>
#include <spargo/sparse/sliced_matrix.hpp>
#include <type_traits>

namespace spargo::detail {

/// `SliceWriter` for compressed row storage, whose columns are there already.
template <class Scalar>
struct CrsWriter {
  Scalar* values;

  template <class Sum, class Row, class ValueOf>
  KOKKOS_FORCEINLINE_FUNCTION Sum store(int /*i*/, const Row& row, const ValueOf& value_of) const {
    Sum sum{};
    for (int k = 0; k < row.length; ++k) {
      const Scalar stored(value_of(k));
      values[row.start + k] = stored;
      sum += Sum(stored);
    }
    return sum;
  }
};

/// Whether slices beat compressed rows. They need rows of similar length and, on a GPU, enough of them to fill it.
template <class Device, class Index, class Offset>
bool suits_slices(const Pattern<Device, Index, Offset>& pattern, int block = 1) {
  if (pattern.local_rows() * block < (is_gpu<Device> ? 40000 : 64) || pattern.longest_row > 512) return false;
  const double affordable = (is_gpu<Device> ? 1.6 : 3) * static_cast<double>(pattern.entries());
  return static_cast<double>(pattern.longest_row) * pattern.local_rows() <= affordable ||
         static_cast<double>(count_strips(pattern).second) * slice_height<Device> <= affordable;
}

/// A matrix inside a preconditioner, in whichever storage multiplies fastest: slices of 16-bit values and columns,
/// which are a third the size of the matrix that they came from, or else compressed rows of `Scalar`.
template <class Scalar, class Device, class Index, class Offset>
class CompactMatrix {
 public:
  using scalar_type = Scalar;
  using vector_type = Vector<Scalar, Device>;
  using crs_type = CrsMatrix<Scalar, Device, Index, Offset>;

  CompactMatrix() = default;

  /// Leaves the values to `write`. If `may_round`, they all lie in (-2, 2) and an error of 2^-15 does no harm.
  CompactMatrix(const Pattern<Device, Index, Offset>& pattern, bool may_round)
      : is_sliced_(has_slices && may_round && suits_slices(pattern)) {
    if constexpr (has_slices) {
      if (is_sliced_) sliced_ = Sliced(pattern);
    }
    if (!is_sliced_) keep(crs_type(pattern));
  }

  /// Shares the values of A, or rounds a copy of them.
  CompactMatrix(const crs_type& A, bool may_round) : is_sliced_(has_slices && may_round && suits_slices(A.pattern())) {
    if constexpr (has_slices) {
      if (is_sliced_) {
        sliced_ = Sliced(A.pattern());
        copy_rows(A, sliced_.writer());
      }
    }
    if (!is_sliced_) keep(A);
  }

  /// Calls `fill(writer)`, which is to store every row from a kernel. `pattern` equals the first, and may replace it.
  template <class Fill>
  void write(const Pattern<Device, Index, Offset>& pattern, const Fill& fill) {
    if constexpr (has_slices) {
      if (is_sliced_) return fill(sliced_.writer());
    }
    crs_.follow(pattern);
    fill(CrsWriter<Scalar>{crs_.values().data()});
  }

  /// See `RowMatrix` and `multiply_columns`.
  template <int Width = 1, class Epilogue>
  void multiply_rows(const char* label, const vector_type& x, const Epilogue& epilogue) const {
    if constexpr (has_slices) {
      if (is_sliced_) return static_cast<void>(multiply_columns<Width>(sliced_, label, x, epilogue));
    }
    multiply_columns<Width>(crs_, label, x, epilogue);
  }

  [[nodiscard]] const char* storage() const {
    return is_sliced_ ? "16-bit slices" : sizeof(RealOf<Scalar>) == 4 ? "float rows" : "double rows";
  }

 private:
  static constexpr bool has_slices = std::is_same_v<Scalar, float>;
  using Sliced = std::conditional_t<has_slices, SlicedStorage<float, Device, Fixed16>, Nothing>;

  void keep(const crs_type& A) {
    crs_ = A;
    crs_.prepare_products();
  }

  bool is_sliced_ = false;
  Sliced sliced_;
  crs_type crs_;
};

}  // namespace spargo::detail
