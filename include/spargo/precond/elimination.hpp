#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/precond/block_jacobi.hpp>
#include <spargo/sparse/node_schedule.hpp>
#include <spargo/sparse/split_matrix.hpp>
#include <type_traits>

// Crout's elimination by rows, on a fixed pattern: A becomes D (I + L) (I + U), with the inverse of D in place of the
// diagonal. The one of Kokkos Kernels launches a kernel for each level and keeps a dense work row for each thread.

namespace spargo::detail {

/// row -= multipliers * block.
template <class Scalar>
KOKKOS_FORCEINLINE_FUNCTION void subtract_product(Scalar* row, const Scalar* multipliers, const Scalar* block,
                                                  int size) {
  for (int c = 0; c < size; ++c) row[c] -= row_times(multipliers, size, block + c, size);
}

/// Multiplies column c of `block` by `factor`, through `size` elements of `scratch`.
template <class Scalar>
KOKKOS_FORCEINLINE_FUNCTION void multiply_column(const Scalar* factor, Scalar* block, int size, int c,
                                                 Scalar* scratch) {
  for (int r = 0; r < size; ++r) scratch[r] = block[r * size + c];
  for (int r = 0; r < size; ++r) block[r * size + c] = row_times(factor + r * size, size, scratch);
}

/// Whether a Hermitian block, which it destroys, is positive definite.
template <class Scalar>
KOKKOS_FUNCTION bool is_positive_block(Scalar* a, int size) {
  for (int k = 0; k < size; ++k) {
    if (!(Kokkos::real(a[k * size + k]) > 0)) return false;
    for (int r = k + 1; r < size; ++r) {
      const Scalar multiplier = a[r * size + k] / a[k * size + k];
      for (int c = k + 1; c < size; ++c) a[r * size + c] -= multiplier * a[k * size + c];
    }
  }
  return true;
}

/// Inverts a pivot block through a scratch block, and returns whether it is regular. A block that looks singular may
/// only have unknowns in very different units, so it gets a second try with its columns scaled to norm 1.
template <class Scalar>
KOKKOS_FORCEINLINE_FUNCTION bool invert_pivot(const Scalar* pivot, Scalar* inverse, int size, Scalar* scratch) {
  if (size == 1) {
    *inverse = Scalar(1) / *pivot;
    return *pivot != Scalar(0) && is_finite(*pivot) && is_finite(*inverse);
  }
  for (int e = 0; e < size * size; ++e) scratch[e] = pivot[e];
  if (invert_block(scratch, inverse, size)) return true;

  const auto unit = [&](int c) {
    double norm = 0;
    for (int r = 0; r < size; ++r) norm += magnitude(pivot[r * size + c]);
    return static_cast<RealOf<Scalar>>(norm > 0 ? 1 / norm : 1);
  };
  for (int e = 0; e < size * size; ++e) scratch[e] = pivot[e] * unit(e % size);
  const bool is_regular = invert_block(scratch, inverse, size);
  for (int e = 0; e < size * size; ++e) inverse[e] *= unit(e / size);
  return is_regular;
}

/// What elimination needs for each node: room for its pivot and the inverse.
template <class Scalar>
NodeWork elimination_work(int block_size) {
  return {block_size, 2 * sizeof(Scalar) * block_size * block_size};
}

/// Turns the rows of some nodes from those of A into those of the factors.
template <int Block, class Scalar>
struct EliminateNodes {
  SplitArrays<Scalar> F;
  const Scalar*
      U;  ///< the blocks of the pivot rows; if null nothing is subtracted, which leaves Gauss-Seidel's factors
  bool needs_positive;
  int* first_failure;  ///< the least old number of a node with a bad pivot

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, int first, int last) const {
    const int nodes = Team::is_one_thread ? 1 : last - first;
    const int area = size() * size();
    auto* scratch = reinterpret_cast<Scalar*>(team.scratch);
    for (int t = team.rank(); t < nodes * size() && U != nullptr; t += team.size())
      subtract_pivot_rows(first + t / size(), t % size());
    team.barrier();
    for (int t = team.rank(); t < nodes; t += team.size())
      invert(first + t, scratch + 2 * t * area, scratch + (2 * t + 1) * area);
    team.barrier();
    for (int t = team.rank(); t < nodes * size(); t += team.size()) {
      Scalar* own = scratch + 2 * (t / size()) * area;
      divide_column(first + t / size(), t % size(), own + area, own + t % size() * size());
    }
  }

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int size() const { return Block > 0 ? Block : F.block_size; }

  /// Row r of a_ij -= a_ik u_kj, for the earlier neighbours k in turn and the j of the pattern.
  KOKKOS_FORCEINLINE_FUNCTION void subtract_pivot_rows(int i, int r) const {
    Scalar* pivot = block_row(F.diagonal, size(), i, r);
    const double rounding = 4 * epsilon<Scalar> * magnitude(pivot[r]);
    for (NodeList left = F.lower.lists[i]; left.size > 0; left = left.drop(1)) {
      const Scalar* multipliers = block_row(F.lower.blocks, size(), left.start, r);
      const auto subtract = [&](Scalar* row, int edge) {
        subtract_product(row, multipliers, block_row(U, size(), edge), size());
      };
      const NodeList pivot_row = F.upper.lists[left.nodes[0]];
      const NodeList before = pivot_row.below(i);
      const NodeList rest = pivot_row.drop(before.size);
      for_each_common(left.drop(1), before,
                      [&](int own, int edge) { subtract(block_row(F.lower.blocks, size(), own, r), edge); });
      if (rest.size > 0 && rest.nodes[0] == i) subtract(pivot, rest.start);
      for_each_common(F.upper.lists[i], rest,
                      [&](int own, int edge) { subtract(block_row(F.upper.blocks, size(), own, r), edge); });
    }
    if (magnitude(pivot[r]) <= rounding) pivot[r] = 0;
  }

  /// A bad pivot gets the inverse zero, so that later rows do not fail through it.
  KOKKOS_FORCEINLINE_FUNCTION void invert(int i, Scalar* copy, Scalar* inverse) const {
    const int area = size() * size();
    const Scalar* pivot = block_row(F.diagonal, size(), i);
    for (int e = 0; e < area && needs_positive; ++e) copy[e] = pivot[e];
    if ((!needs_positive || is_positive_block(copy, size())) && invert_pivot(pivot, inverse, size(), copy)) return;
    for (int e = 0; e < area; ++e) inverse[e] = 0;
    Kokkos::atomic_min(first_failure, F.to_old(i));
  }

  KOKKOS_FORCEINLINE_FUNCTION void divide_column(int i, int c, const Scalar* inverse, Scalar* scratch) const {
    Scalar in_registers[Block > 0 ? Block : 1];
    if (Block > 0) scratch = in_registers;
    const auto divide = [&](const TriangleArrays<Scalar>& side) {
      const NodeList row = side.lists[i];
      for (int k = row.start; k < row.start + row.size; ++k)
        multiply_column(inverse, block_row(side.blocks, size(), k), size(), c, scratch);
    };
    divide(F.lower);
    divide(F.upper);
    for (int r = 0; r < size(); ++r) block_row(F.diagonal, size(), i, r)[c] = inverse[r * size() + c];
  }
};

/// Factorises `split` in place with the pivot rows `U`: in the order of `schedule`, or all rows at once if that is
/// null. Returns the first node of the matrix whose pivot is bad.
template <class Scalar, class Device>
Smallest<int> eliminate(const SplitMatrix<Scalar, Device>& split, const NodeSchedule<Device>* schedule,
                        const std::type_identity_t<Scalar>* U, bool needs_positive) {
  const auto first_failure = filled<int>(split.context, "spargo::failure", 1, Smallest<int>().value);
  with_split_block(split.block_size, [&](auto block) {
    const EliminateNodes<decltype(block)::value, Scalar> kernel{split.arrays(), U, needs_positive,
                                                                first_failure.data()};
    if (schedule != nullptr) {
      schedule->run("spargo::eliminate", Direction::forward, kernel);
    } else {
      for_each_node(split.context, "spargo::eliminate", split.nodes(), elimination_work<Scalar>(split.block_size),
                    kernel);
    }
  });
  return {element(split.context, first_failure, 0)};
}

}  // namespace spargo::detail
