#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/core/group.hpp>
#include <spargo/sparse/crs_matrix.hpp>
#include <spargo/sparse/pattern_guard.hpp>
#include <spargo/sparse/row_fold.hpp>

namespace spargo {

/// Whether a transpose also conjugates.
enum class Conjugate : bool { no, yes };

namespace detail {

/// The transpose of a rank's rows. It has a row for each of their columns, ghosts included.
template <class Device, class Index, class Offset>
struct LocalTranspose {
  Pattern<Device, Index, Offset> pattern;
  Array<Offset, Device> sources;
};

/// Kokkos Kernels' transpose_matrix has no numeric phase and leaves rows in an order that changes from run to run.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER LocalTranspose<Device, Index, Offset> transpose_locally(const Pattern<Device, Index, Offset>& A) {
  const Groups<Offset, Device> groups = group_by_key<Offset>(A.context, A.indices, A.columns.size());
  const Array<int, Device> rows = entry_rows(A);
  const Array<Index, Device> indices(A.context, "spargo::columns", A.entries());
  const int* row = rows.data();
  const Offset* source = groups.items.data();
  Index* column = indices.data();
  for_each(
      A.context, "spargo::transpose::columns", A.entries(),
      KOKKOS_LAMBDA(std::int64_t k) { column[k] = row[source[k]]; });
  return {{A.context, A.columns.size(), Halo<Device>(A.rows), groups.offsets, indices, groups.longest}, groups.items};
}

template <class Scalar, class Device, class Index, class Offset>
SPARGO_LAUNCHER void transpose_values(const LocalTranspose<Device, Index, Offset>& plan, const Scalar* from, Scalar* to,
                                      Conjugate mode) {
  const Offset* source = plan.sources.data();
  for_each(
      plan.pattern.context, "spargo::transpose::values", plan.sources.size(),
      KOKKOS_LAMBDA(std::int64_t k) { to[k] = mode == Conjugate::yes ? conjugate(from[source[k]]) : from[source[k]]; });
}

}  // namespace detail

/// The symbolic phase of a transpose, which then serves any values on the same pattern. Collective.
template <CrsMatrixType Matrix>
class Transposer {
 public:
  explicit Transposer(const Matrix& A, Conjugate mode = Conjugate::no) : mode_(mode) {
    const Region region("spargo::transpose::plan");
    A.communicator().collectively([&] {
      source_ = detail::PatternGuard(A.pattern());
      local_ = detail::transpose_locally(A.pattern());
      fold_ = {local_.pattern, A.halo()};
    });
  }

  /// The transpose of A, with sorted rows.
  [[nodiscard]] Matrix transpose(const Matrix& A) const {
    const auto result = A.communicator().collectively([&] { return Matrix(fold_.pattern()); });
    transpose(A, result);
    return result;
  }

  /// Overwrites the values of an earlier result.
  void transpose(const Matrix& A, const Matrix& result) const {
    const Region region("spargo::transpose::apply");
    const auto local = A.communicator().collectively([&] {
      source_.require_same(A.pattern(), "Transposer");
      detail::require_made_by(fold_.pattern(), result.pattern(), "Transposer");
      detail::require_distinct(A, result, "Transposer");
      return fold_.local_values(result.values(), local_.pattern.entries());
    });
    detail::transpose_values(local_, A.values().data(), local.data(), mode_);
    fold_.apply(local, result.values());
  }

 private:
  using Device = typename Matrix::device_type;

  Conjugate mode_;
  detail::PatternGuard source_;
  detail::LocalTranspose<Device, typename Matrix::index_type, typename Matrix::offset_type> local_;
  detail::RowFold<Device, typename Matrix::index_type, typename Matrix::offset_type> fold_;
};

/// The transpose of A, with sorted rows. Collective.
template <CrsMatrixType Matrix>
Matrix transpose(const Matrix& A, Conjugate mode = Conjugate::no) {
  return Transposer<Matrix>(A, mode).transpose(A);
}

}  // namespace spargo
