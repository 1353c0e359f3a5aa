#pragma once

#include <array>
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
constexpr auto words(SystemCoarsening /*type*/) { return std::array{"nodes", "components"}; }

/// For `Amg`. What is left empty is chosen from the matrix.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
struct AmgOptions {
  int block_size = 1;  ///< the unknowns of a node, which are consecutive rows
  /// The errors that cost little energy, such as `rigid_body_modes`; if empty, a constant in each component.
  MultiVector<Scalar, Device> near_null_space{};
  /// Whether the unknowns of a node are coarsened together.
  SystemCoarsening system_coarsening = SystemCoarsening::nodes;
  std::optional<double> threshold{};              ///< the share of a row's largest coupling that makes an edge strong
  std::optional<double> damping{};                ///< of the step that smooths a prolongator; 0 is plain aggregation
  std::optional<int> smoother_degree{};           ///< the products of one smoothing; 1 to 8
  int coarsest_rows = is_gpu<Device> ? 128 : 64;  ///< a level this small is inverted
  int least_rows_per_rank = 1000;                 ///< coarse levels move onto fewer ranks to keep this many

  Cycle cycle = Cycle::v;                            ///< the shape of the cycle
  PreconditionerFactory<Scalar, Device> smoother{};  ///< makes the smoother of each level
  PreconditionerFactory<Scalar, Device> bottom{};    ///< makes the solver of the last level
  int bottom_rows = 5000;                            ///< `bottom` takes the first level that is this small

  std::optional<bool> semicoarsening{};        ///< whether to coarsen along the columns of a thin mesh first
  std::optional<ColumnMap<Device>> columns{};  ///< of an extruded mesh; giving them turns semicoarsening on
  std::optional<int> layer_rate{};             ///< the layers that become one on the next level

  template <class List>
  void fields(List& list) {
    list("block-size", block_size, "The unknowns of a node, which are consecutive rows");
    list("system-coarsening", system_coarsening, "Whether the unknowns of a node are coarsened together");
    list("threshold", threshold, "The share of a row's largest coupling that makes an edge strong; in [0, 1]");
    list("damping", damping, "Of the step that smooths a prolongator; in [0, 1], where 0 is plain aggregation");
    list("smoother-degree", smoother_degree, "The products of one smoothing; 1 to 8");
    list("coarsest-rows", coarsest_rows, "A level this small is inverted; 1 to 1000");
    list("least-rows-per-rank", least_rows_per_rank, "Coarse levels move onto fewer ranks to keep this many");
    list("cycle", cycle, "The shape of the cycle");
    list("smoother", smoother, "Makes the smoother of each level from its matrix");
    list("bottom", bottom, "Makes the solver of the first level within bottom-rows");
    list("bottom-rows", bottom_rows, "A bottom solver takes the first level that is this small");
    list("semicoarsening", semicoarsening, "Whether to coarsen along the columns of a thin mesh first");
    list("layer-rate", layer_rate, "The layers that become one on the next level; at least 2");
  }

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
