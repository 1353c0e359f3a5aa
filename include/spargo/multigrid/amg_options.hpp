#pragma once

#include <cstdint>
#include <optional>
#include <spargo/core/context.hpp>
#include <spargo/core/error.hpp>
#include <spargo/core/scalar.hpp>
#include <spargo/dense/multi_vector.hpp>
#include <spargo/multigrid/cycle.hpp>
#include <spargo/precond/factory.hpp>
#include <spargo/sparse/column_map.hpp>

namespace spargo {

/// How multigrid coarsens a system with several unknowns at each node.
enum class SystemCoarsening : std::uint8_t {
  nodes,      ///< together, with block smoothers and the near null space
  components  ///< each component alone, without the entries that couple it to the others
};

/// What is left empty is chosen from the matrix.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
struct AmgOptions {
  int block_size = 1;  ///< the unknowns of a node, which are consecutive rows
  /// The errors that cost little energy, such as `rigid_body_modes`; if empty, a constant in each component.
  MultiVector<Scalar, Device> near_null_space{};
  SystemCoarsening system_coarsening = SystemCoarsening::nodes;
  std::optional<double> threshold{};  ///< of strength, against the largest coupling of a row; in [0, 1]
  std::optional<double> damping{};  ///< of the step that smooths a prolongator; in [0, 1], where 0 is plain aggregation
  std::optional<int> smoother_degree{};  ///< the products of one smoothing; 1 to 8
  int coarsest_rows = 64;                ///< a level this small is inverted; 1 to 1000
  int least_rows_per_rank = 2000;        ///< coarse levels move onto fewer ranks to keep this many

  Cycle cycle = Cycle::v;
  PreconditionerFactory<Scalar, Device> smoother{};  ///< makes the smoother of each level from its matrix
  PreconditionerFactory<Scalar, Device> bottom{};    ///< makes the solver of the first level within `bottom_rows`
  int bottom_rows = 5000;

  std::optional<bool> semicoarsening{};        ///< whether to coarsen along the columns of a thin mesh first
  std::optional<ColumnMap<Device>> columns{};  ///< of an extruded mesh; giving them turns semicoarsening on
  std::optional<int> layer_rate{};             ///< the layers that become one on the next level; at least 2

  [[nodiscard]] bool splits_components() const {
    return block_size > 1 && system_coarsening == SystemCoarsening::components;
  }
  [[nodiscard]] bool aggregates_nodes() const {
    return (block_size > 1 || !near_null_space.empty()) && system_coarsening == SystemCoarsening::nodes;
  }

  void check() const {
    if (layer_rate.value_or(2) < 2) fail("Amg: layer_rate is {}, but must be at least 2", *layer_rate);
    if (block_size < 1) fail("Amg: block_size is {}, but must be at least 1", block_size);
    if (!(threshold.value_or(0) >= 0 && threshold.value_or(0) <= 1)) fail("Amg: threshold must be in [0, 1]");
    if (!(damping.value_or(0) >= 0 && damping.value_or(0) <= 1)) fail("Amg: damping must be in [0, 1]");
    if (smoother_degree.value_or(1) < 1 || smoother_degree.value_or(1) > 8) fail("Amg: smoother_degree must be 1 to 8");
    if (coarsest_rows < 1 || coarsest_rows > 1000) fail("Amg: coarsest_rows must be 1 to 1000");
  }
};

}  // namespace spargo
