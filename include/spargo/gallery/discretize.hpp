#pragma once

#include <Kokkos_Core.hpp>
#include <concepts>
#include <cstdint>
#include <spargo/core/hash.hpp>
#include <spargo/gallery/grid.hpp>
#include <spargo/gallery/problem.hpp>

// From a model, which knows one row at a time, to this rank's rows of its matrix.

namespace spargo::gallery::detail {

/// The streams of `uniform` that the problems draw from.
enum Stream : std::uint8_t { right_hand_side, rock_blocks, rock_cells, node_jitter, stiffness, viscosity };

/// The steps from a node to itself and its neighbours.
inline constexpr int steps = 27;

KOKKOS_INLINE_FUNCTION Point nth_step(int k) { return {{k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1}}; }

/// One row, addressed by the step to a node and the unknown there.
template <int Unknowns>
struct Stencil {
  double value[3][3][3][Unknowns] = {};

  KOKKOS_FUNCTION double& operator()(Point step, int unknown = 0) {
    return value[step[2] + 1][step[1] + 1][step[0] + 1][unknown];
  }
};

/// A grid of `nodes`, the steps along which it `couples` them, and the `row` of one unknown at one node.
/// Entries that lead out of the grid are dropped, which fixes the solution there at 0.
template <class M>
concept GridModel = requires(const M& model, Point point, int unknown) {
  { model.nodes } -> std::convertible_to<Grid>;
  { M::couples(point) } -> std::same_as<bool>;
  { model.row(point, unknown) } -> std::same_as<Stencil<M::unknowns>>;
};

template <GridModel Model>
KOKKOS_FUNCTION bool has_entry(const Model& model, Point node, Point step) {
  return Model::couples(step) && model.nodes.contains(node + step);
}

/// The stored entries of all ranks.
template <GridModel Model>
std::int64_t count_entries(const Model& model) {
  std::int64_t pairs = 0;
  for (int k = 0; k < steps; ++k) {
    Grid starts = model.nodes;
    for (int axis = 0; axis < 3; ++axis) starts.extent[axis] -= Kokkos::abs(nth_step(k)[axis]);
    if (Model::couples(nth_step(k))) pairs += starts.size();
  }
  return pairs * Model::unknowns * Model::unknowns;
}

/// The pattern of this rank's rows, with its indices still to be written.
template <GridModel Model, class Device>
SPARGO_LAUNCHER Pattern<Device> allocate_rows(const Model& model, const Layout& rows, const Context<Device>& context) {
  constexpr int unknowns = Model::unknowns;
  const GlobalIndex first = rows.first();
  const Array<int, Device> offsets(context, "spargo::offsets", rows.local_size() + 1);
  int* offset = offsets.data();
  for_each(
      context, "spargo::gallery::count", rows.local_size(),
      KOKKOS_LAMBDA(int i) {
        const Point node = model.nodes.point((first + i) / unknowns);
        int length = 0;
        for (int k = 0; k < steps; ++k) length += has_entry(model, node, nth_step(k)) ? unknowns : 0;
        offset[i] = length;
      },
      steps);
  const Lengths lengths = lengths_to_offsets(context, offsets);

  const Halo<Device> halo = spargo::detail::halo_for(
      context, rows, std::int64_t{rows.local_size()} * steps, KOKKOS_LAMBDA(std::int64_t k)->GlobalIndex {
        const GlobalIndex row = first + k / steps;
        const Point node = model.nodes.point(row / unknowns);
        const Point step = nth_step(static_cast<int>(k % steps));
        return has_entry(model, node, step) ? model.nodes.number(node + step) * unknowns + row % unknowns : -1;
      });
  return {context, rows, halo, offsets, {context, "spargo::columns", lengths.total}, lengths.longest};
}

/// Adds an entry to the sorted entries from `begin` up to `end`.
KOKKOS_INLINE_FUNCTION void insert_sorted(int* columns, double* values, int begin, int end, int column, double value) {
  for (; end > begin && columns[end - 1] > column; --end) {
    columns[end] = columns[end - 1];
    values[end] = values[end - 1];
  }
  columns[end] = column;
  values[end] = value;
}

template <GridModel Model, class Device>
SPARGO_LAUNCHER void write_rows(const Model& model, const Problem<Device>& problem) {
  constexpr int unknowns = Model::unknowns;
  const IndexMap map = problem.A.halo().map();
  const int* offset = problem.A.offsets().data();
  int* columns = problem.A.indices().data();
  double* values = problem.A.values().data();
  double* b = problem.b.data();
  for_each(
      problem.A.context(), "spargo::gallery::rows", problem.A.local_rows(),
      KOKKOS_LAMBDA(int i) {
        const GlobalIndex row = map.global(i);
        const Point node = model.nodes.point(row / unknowns);
        Stencil<unknowns> stencil = model.row(node, static_cast<int>(row % unknowns));
        int end = offset[i];
        for (int k = 0; k < steps; ++k) {
          const Point step = nth_step(k);
          if (!has_entry(model, node, step)) continue;
          const int column = map.local(model.nodes.number(node + step) * unknowns);
          for (int u = 0; u < unknowns; ++u) {
            insert_sorted(columns, values, offset[i], end++, column + u, stencil(step, u));
          }
        }
        b[i] = uniform(Stream::right_hand_side, row);
      },
      8 * steps);
}

/// The system of a model. No run of `nodes_together` nodes is split between ranks. Collective.
template <GridModel Model, class Device>
Problem<Device> discretize(const Model& model, const Communicator& communicator, const Context<Device>& context,
                           int nodes_together = 1) {
  const Layout rows =
      Layout::even(communicator, model.nodes.size() * Model::unknowns, nodes_together * Model::unknowns);
  require_offsets_hold<int>(count_entries(model) / communicator.size());  // before anything is allocated
  return communicator.collectively([&] {
    Problem<Device> problem{CrsMatrix<double, Device>(allocate_rows(model, rows, context)),
                            Vector<double, Device>::uninitialized(rows, context), Model::unknowns};
    write_rows(model, problem);
    context.fence();
    return problem;
  });
}

}  // namespace spargo::gallery::detail
