#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/sparse/coo_plan.hpp>
#include <spargo/sparse/crs_matrix.hpp>
#include <spargo/sparse/pattern_guard.hpp>

namespace spargo {

/// What assembly does with the values that are already there.
enum class Assembly : bool { insert, add };

/// A contiguous one-dimensional view or `Array` of signed integers.
template <class List>
concept IndexList = requires(const List& list) {
  list.size();
  requires std::signed_integral<std::remove_cvref_t<decltype(*list.data())>>;
};

namespace detail {

/// Reads a user's indices, of any integer type, as global ones.
template <class Integer>
struct GlobalIndices {
  const Integer* data;
  KOKKOS_FORCEINLINE_FUNCTION GlobalIndex operator()(std::int64_t k) const { return data[k]; }
};

template <class Device, class List>
auto global_indices(const List& list) {
  using Integer = std::remove_cvref_t<decltype(*list.data())>;
  return GlobalIndices<Integer>{Array<Integer, Device>(list).data()};
}

/// Throws unless there is one of `what` for each row index.
inline void require_count(std::int64_t found, std::int64_t expected, std::string_view what) {
  if (found != expected) fail("{} {} were given for {} row indices", found, what, expected);
}

}  // namespace detail

/// Builds a matrix from triplets on the device: their indices once, and their values any number of times.
///
/// Repeated entries are summed, always in the same order and without atomics. An entry with a negative row or column
/// is ignored. On several ranks the indices are global, any rank may add to any row, and all calls are collective.
template <ScalarType Scalar, DeviceType Device = DefaultDevice, IndexType Index = int, IndexType Offset = Index>
class CooAssembler {
 public:
  using matrix_type = CrsMatrix<Scalar, Device, Index, Offset>;

  /// The layouts may be plain numbers. The index lists are not needed afterwards.
  template <IndexList RowList, IndexList ColumnList>
  CooAssembler(const Layout& row_layout, const Layout& column_layout, const RowList& rows, const ColumnList& columns,
               const Context<Device>& context = {})
      : inputs_(checked_size(row_layout.communicator(), rows.size(), columns.size())),
        plan_(context, row_layout, column_layout, inputs_, detail::global_indices<Device>(rows),
              detail::global_indices<Device>(columns)) {
    context.fence();
    if (!context.is_pooled()) context.pool()->trim();  // sorting takes several times the memory of the matrix
  }

  /// A new matrix, with sorted rows. `values` is a view or an array with one value for each triplet.
  [[nodiscard]] matrix_type assemble(const Array<Scalar, Device>& values) const {
    const auto A = plan_.pattern().rows.communicator().collectively([&] { return matrix_type(plan_.pattern()); });
    assemble(values, A);
    return A;
  }

  /// Replaces the values of a matrix that this assembler returned, or adds to them.
  void assemble(const Array<Scalar, Device>& values, const matrix_type& A, Assembly mode = Assembly::insert) const {
    const Region region("spargo::assemble");
    detail::require_made_by(plan_.pattern(), A.pattern(), "CooAssembler");
    const auto local = A.communicator().collectively([&] {
      detail::require_count(values.size(), inputs_, "values");
      return plan_.local_values(A.values());
    });
    plan_.apply(values.data(), local, A.values(), mode == Assembly::add);
  }

 private:
  static std::int64_t checked_size(const Communicator& communicator, std::int64_t rows, std::int64_t columns) {
    communicator.collectively([&] { detail::require_count(columns, rows, "column indices"); });
    return rows;
  }

  std::int64_t inputs_;
  detail::CooPlan<Device, Index, Offset> plan_;
};

}  // namespace spargo
