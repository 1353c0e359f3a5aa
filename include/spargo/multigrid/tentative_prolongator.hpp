#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/core/group.hpp>
#include <spargo/dense/multi_vector.hpp>
#include <spargo/multigrid/aggregation.hpp>
#include <spargo/sparse/whole_blocks.hpp>

namespace spargo::detail {

/// The near null space B of one level: `width` numbers side by side for each owned row.
template <class Value, class Device>
struct Modes {
  int width = 0;
  Array<Value, Device> values;
};

/// Throws unless `vectors` can be the near null space of a matrix with these rows. Collective.
template <class Scalar, class Device>
void require_modes(const MultiVector<Scalar, Device>& vectors, const Layout& rows) {
  for (int m = 0; m < vectors.count(); ++m) {
    require_layout(vectors[m].layout(), rows, "Amg: the near null space");
    if (const auto row = first_non_finite(vectors[m]))
      fail("Amg: row {} of vector {} of the near null space is a NaN or an infinity", *row, m);
  }
}

template <class Scalar, class Device>
SPARGO_LAUNCHER Modes<DoubleOf<Scalar>, Device> interleave(const Context<Device>& context,
                                                           const MultiVector<Scalar, Device>& vectors) {
  const int width = vectors.count();
  const int n = vectors[0].local_size();
  const Modes<DoubleOf<Scalar>, Device> modes{width, {context, "spargo::modes", std::int64_t{n} * width}};
  DoubleOf<Scalar>* to = modes.values.data();
  for (int first = 0; first < width; first += ColumnBatch<Scalar>::width) {
    const ColumnBatch<Scalar> batch(vectors.data(), first);
    for_each(
        context, "spargo::modes::interleave", n,
        KOKKOS_LAMBDA(int i) {
          for (int m = 0; m < batch.count; ++m) to[std::int64_t{i} * width + first + m] = batch.column[m][i];
        },
        width);
  }
  return modes;
}

/// conj(B)' B over the rows of each owned and ghost aggregate, wherever those rows are. Collective.
template <class Value, class Device>
SPARGO_LAUNCHER Array<Value, Device> gram_matrices(const Context<Device>& context, const Modes<Value, Device>& modes,
                                                   int nodes, int block_size, const Aggregates<Device>& aggregates) {
  const int width = modes.width;
  const Halo<Device> halo = expand_halo(context, aggregates.coarse, width * width);
  const auto members = group_by_key<int>(context, aggregates.of_row.slice(0, nodes), aggregates.coarse.size());
  const Array<Value, Device> grams(context, "spargo::modes::gram", halo.size());
  const int* offset = members.offsets.data();
  const int* member = members.items.data();
  const Value* mode = modes.values.data();
  Value* gram = grams.data();
  for_each(
      context, "spargo::modes::gram", halo.size(),
      KOKKOS_LAMBDA(int e) {
        const int aggregate = e / width / width;
        const int l = e / width % width;
        const int m = e % width;
        Value sum = 0;
        for (int k = offset[aggregate]; l <= m && k < offset[aggregate + 1]; ++k) {
          const Value* row = mode + std::int64_t{member[k]} * block_size * width;
          for (int r = 0; r < block_size; ++r, row += width) sum += inner(row[l], row[m]);
        }
        gram[e] = sum;
      },
      64);
  halo.forest().reduce(gram + halo.owned(), gram);
  halo.exchange(grams);
  return grams;
}

/// Overwrites the upper triangle of a Gram matrix with its Cholesky factor R, and sets C to the inverse of R. A mode
/// that depends on those before it gets a zero row in R and a zero column in C, so that B C R is still B.
template <class Value>
KOKKOS_FUNCTION void factorise_gram(Value* R, Value* C, int n) {
  constexpr double dependence = 1e-12;  // of a squared length: well above the rounding errors of its pivot
  for (int l = 0; l < n; ++l) {
    const double length = Kokkos::real(R[l * n + l]);
    for (int k = 0; k < l; ++k) {
      for (int m = l; m < n; ++m) R[l * n + m] -= inner(R[k * n + l], R[k * n + m]);
    }
    const double pivot = Kokkos::real(R[l * n + l]);
    const double factor = pivot > dependence * length ? 1 / Kokkos::sqrt(pivot) : 0;
    for (int m = l; m < n; ++m) R[l * n + m] *= factor;
    for (int i = 0; i < n; ++i) {
      Value sum = i == l ? 1 : 0;
      for (int k = i; k < l; ++k) sum -= C[i * n + k] * R[k * n + l];
      C[i * n + l] = sum * factor;
    }
  }
}

/// The tentative prolongator, in factored form: on aggregate J, the columns of B C_J are orthonormal or zero.
template <class Value, class Device>
struct TentativeProlongator {
  Array<Value, Device> factors;  ///< C_J, for owned and ghost aggregates
  Modes<Value, Device> coarse_modes;
};

/// Collective.
template <class Value, class Device>
SPARGO_LAUNCHER TentativeProlongator<Value, Device> orthogonalise(const Context<Device>& context,
                                                                  const Modes<Value, Device>& modes, int nodes,
                                                                  int block_size,
                                                                  const Aggregates<Device>& aggregates) {
  const int width = modes.width;
  const int area = width * width;
  const Array<Value, Device> grams = gram_matrices(context, modes, nodes, block_size, aggregates);
  const Array<Value, Device> factors(context, "spargo::modes::factors", grams.size());
  Value* R = grams.data();
  Value* C = factors.data();
  for_each(
      context, "spargo::modes::factorise", aggregates.coarse.size(),
      KOKKOS_LAMBDA(int aggregate) { factorise_gram(R + aggregate * area, C + aggregate * area, width); }, 256);
  return {factors, {width, grams.slice(0, aggregates.coarse.owned() * area)}};
}

}  // namespace spargo::detail
