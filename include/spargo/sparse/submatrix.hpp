#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/sparse/crs_matrix.hpp>
#include <spargo/sparse/index_set.hpp>
#include <spargo/sparse/pattern_guard.hpp>

namespace spargo {
namespace detail {

/// A pattern made of entries of another.
template <class Device, class Index, class Offset>
struct Extraction {
  Pattern<Device, Index, Offset> pattern;
  Array<Offset, Device> sources;  ///< where each entry lies in the other
};

/// Row i of the result is row `rows[i]` of `from`. Its column j becomes `column_of(i, j)`, unless that is negative.
template <class Device, class Index, class Offset, class ColumnOf>
SPARGO_LAUNCHER Extraction<Device, Index, Offset> extract_rows(const Pattern<Device, Index, Offset>& from,
                                                               const Array<int, Device>& rows, const Layout& layout,
                                                               const Halo<Device>& columns, const ColumnOf& column_of) {
  const Context<Device>& context = from.context;
  const int n = layout.local_size();
  const int* row = rows.data();
  const Offset* old_offset = from.offsets.data();
  const Index* old_column = from.indices.data();
  const Array<Offset, Device> offsets(context, "spargo::offsets", n + 1);
  Offset* offset = offsets.data();
  for_each(
      context, "spargo::extract::count", n,
      KOKKOS_LAMBDA(int i) {
        Offset length = 0;
        for (Offset k = old_offset[row[i]], end = old_offset[row[i] + 1]; k < end; ++k)
          length += column_of(i, static_cast<int>(old_column[k])) >= 0 ? 1 : 0;
        offset[i] = length;
      },
      from.typical_row());
  const Lengths lengths = lengths_to_offsets(context, offsets);

  const Extraction<Device, Index, Offset> result{
      {context, layout, columns, offsets, {context, "spargo::columns", lengths.total}, lengths.longest},
      {context.pooled(), "spargo::extract::sources", lengths.total}};
  Index* column = result.pattern.indices.data();
  Offset* source = result.sources.data();
  for_each(
      context, "spargo::extract::list", n,
      KOKKOS_LAMBDA(int i) {
        Offset entry = offset[i];
        for (Offset k = old_offset[row[i]], end = old_offset[row[i] + 1]; k < end; ++k) {
          const int j = column_of(i, static_cast<int>(old_column[k]));
          if (j < 0) continue;
          column[entry] = j;
          source[entry++] = k;
        }
      },
      from.typical_row());
  return result;
}

/// The halo of those of the global `numbers` of columns that `rows` read. Collective.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER Halo<Device> halo_of_rows(const Pattern<Device, Index, Offset>& from, const Array<int, Device>& rows,
                                          const Layout& columns, const Array<GlobalIndex, Device>& numbers) {
  if (columns.communicator().is_serial()) return Halo<Device>(columns);
  const auto flags = filled(from.context.pooled(), "spargo::is_read", numbers.size(), 0);
  const int* row = rows.data();
  const Offset* offset = from.offsets.data();
  const Index* column = from.indices.data();
  const GlobalIndex* number = numbers.data();
  int* is_read = flags.data();
  for_each_list(
      from.context, "spargo::extract::mark", static_cast<int>(rows.size()), KOKKOS_LAMBDA(int i, int lane) {
        for (Offset k = offset[row[i]] + lane, end = offset[row[i] + 1]; k < end; k += list_lanes<Device>)
          Kokkos::atomic_store(is_read + column[k], 1);
      });
  return halo_for(
      from.context, columns, numbers.size(),
      KOKKOS_LAMBDA(std::int64_t j) { return is_read[j] != 0 ? number[j] : GlobalIndex{-1}; });
}

/// The given rows of `from`, whose local column j becomes the global column `numbers[j]` unless that is negative.
/// Collective among the ranks of `columns`.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER Extraction<Device, Index, Offset> extract(const Pattern<Device, Index, Offset>& from,
                                                          const Array<int, Device>& rows, const Layout& layout,
                                                          const Layout& columns,
                                                          const Array<GlobalIndex, Device>& numbers) {
  const Halo<Device> halo = halo_of_rows(from, rows, columns, numbers);
  const IndexMap map = halo.map();
  const GlobalIndex* number = numbers.data();
  return extract_rows(
      from, rows, layout, halo, KOKKOS_LAMBDA(int /*i*/, int j) { return number[j] < 0 ? -1 : map.local(number[j]); });
}

/// For each local index of `halo`, its global number within `set`, or -1. Collective.
template <class Device>
Array<GlobalIndex, Device> numbers_within(const Context<Device>& context, const IndexSet<Device>& set,
                                          const Halo<Device>& halo) {
  const auto numbers = filled<GlobalIndex>(context.pooled(), "spargo::extract::numbers", halo.size(), -1);
  scatter(context, ascending(context, set.rows().size(), set.layout().first()).data(), set.rows(), numbers.data());
  halo.exchange(numbers);
  return numbers;
}

}  // namespace detail

/// Some rows and columns of a matrix, which can be taken again when only its values have changed. Collective.
template <CrsMatrixType Matrix>
class Submatrix {
 public:
  using index_set_type = IndexSet<typename Matrix::device_type>;

  Submatrix(const Matrix& A, const index_set_type& rows, const index_set_type& columns) {
    require_layout(rows.whole(), A.row_layout(), "Submatrix: the layout that the rows are taken from");
    require_layout(columns.whole(), A.column_layout(), "Submatrix: the layout that the columns are taken from");
    A.communicator().collectively([&] {
      guard_ = detail::PatternGuard(A.pattern());
      const auto [pattern, sources] = detail::extract(A.pattern(), rows.rows(), rows.layout(), columns.layout(),
                                                      detail::numbers_within(A.context(), columns, A.halo()));
      sources_ = sources;
      result_ = Matrix(pattern);
      copy_values(A);
    });
  }

  /// Its rows and columns are in the order of the index sets.
  [[nodiscard]] const Matrix& result() const { return result_; }

  /// The numeric phase: overwrites the values of `result()`.
  const Matrix& update(const Matrix& A) {
    guard_.require_same(A.pattern(), "Submatrix");
    detail::require_distinct(A, result_, "Submatrix");
    copy_values(A);
    return result_;
  }

  /// `update` for a caller that has checked the pattern already.
  void copy_values(const Matrix& A) const {
    gather(result_.context(), A.values().data(), sources_, result_.values().data());
  }

 private:
  detail::PatternGuard guard_;
  Array<typename Matrix::offset_type, typename Matrix::device_type> sources_;
  Matrix result_;
};

}  // namespace spargo
