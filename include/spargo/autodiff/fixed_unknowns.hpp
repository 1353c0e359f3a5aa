#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/sparse/vector_assembler.hpp>

namespace spargo::detail {

/// Dirichlet conditions: the unknowns of this rank that are held, and where.
template <class Scalar, class Device>
struct FixedUnknowns {
  Array<int, Device> rows;  ///< local
  Array<Scalar, Device> values;
  Scalar diagonal = 1;  ///< of their rows in the Jacobian
};

/// Sends conditions to the owners of their rows. A repeated row gets the mean of its values. Collective.
template <class Scalar, class Device, class RowList>
SPARGO_LAUNCHER FixedUnknowns<Scalar, Device> collect_fixed(const Context<Device>& context, const Layout& layout,
                                                            const RowList& rows, const Array<Scalar, Device>& values) {
  const VectorAssembler<Scalar, Device> assembler(layout, rows, context);
  const auto counts = assembler.assemble(filled<Scalar>(context, "spargo::ones", rows.size(), 1));
  const auto sums = assembler.assemble(values);
  const Scalar* count = counts.data();
  const Scalar* sum = sums.data();
  const auto held = select(
      context, "spargo::fixed::rows", layout.local_size(), KOKKOS_LAMBDA(int i) { return count[i] > 0; });
  const FixedUnknowns<Scalar, Device> fixed{held, {context, "spargo::fixed::values", held.size()}};
  const int* row = held.data();
  Scalar* value = fixed.values.data();
  for_each(
      context, "spargo::fixed::values", held.size(),
      KOKKOS_LAMBDA(std::int64_t k) { value[k] = sum[row[k]] / count[row[k]]; });
  return fixed;
}

/// At the fixed unknowns, y = `of_values` times their values. If x is given, which has an element for each of them,
/// y = the diagonal times the sum of that and x.
template <class Scalar, class Device>
SPARGO_LAUNCHER void set_fixed(const Context<Device>& context, const FixedUnknowns<Scalar, Device>& fixed, Scalar* y,
                               int of_values, const Scalar* x = nullptr) {
  const int* row = fixed.rows.data();
  const Scalar* value = fixed.values.data();
  const Scalar diagonal = fixed.diagonal;
  for_each(
      context, "spargo::fixed::set", fixed.rows.size(), KOKKOS_LAMBDA(std::int64_t k) {
        y[row[k]] = x == nullptr ? of_values * value[k] : diagonal * (x[k] + of_values * value[k]);
      });
}

/// The entries of a matrix in the rows and columns of fixed unknowns, with their values.
template <class Scalar, class Device, class Offset>
struct FixedEntries {
  Array<Offset, Device> positions;
  Array<Scalar, Device> values;
};

/// Collective.
template <class Scalar, class Device, class Offset>
SPARGO_LAUNCHER FixedEntries<Scalar, Device, Offset> find_fixed_entries(const Pattern<Device, int, Offset>& pattern,
                                                                        const FixedUnknowns<Scalar, Device>& fixed) {
  const Context<Device> context = pattern.context.pooled();
  const auto flags = filled<int>(context, "spargo::fixed::flags", pattern.columns.size(), 0);
  const int* held = fixed.rows.data();
  int* is_fixed = flags.data();
  for_each(
      context, "spargo::fixed::flags", fixed.rows.size(), KOKKOS_LAMBDA(std::int64_t k) { is_fixed[held[k]] = 1; });
  pattern.columns.exchange(flags);

  const Array<int, Device> rows = entry_rows(pattern);
  const int* row = rows.data();
  const int* column = pattern.indices.data();
  const auto positions = select(
      context, "spargo::fixed::entries", static_cast<Offset>(pattern.entries()),
      KOKKOS_LAMBDA(Offset k) { return is_fixed[row[k]] + is_fixed[column[k]] > 0; });
  const FixedEntries<Scalar, Device, Offset> entries{positions, {context, "spargo::fixed::values", positions.size()}};
  const Scalar diagonal = fixed.diagonal;
  const Offset* position = positions.data();
  Scalar* value = entries.values.data();
  for_each(
      context, "spargo::fixed::identity", positions.size(),
      KOKKOS_LAMBDA(std::int64_t k) { value[k] = row[position[k]] == column[position[k]] ? diagonal : 0; });
  return entries;
}

}  // namespace spargo::detail
