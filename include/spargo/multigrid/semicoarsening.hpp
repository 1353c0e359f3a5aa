#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <spargo/multigrid/amg_options.hpp>
#include <spargo/multigrid/coarsening.hpp>
#include <spargo/multigrid/line_interpolation.hpp>
#include <spargo/multigrid/line_level.hpp>
#include <utility>

namespace spargo::detail {

/// The nodes of this rank that lie in columns of at least `height`.
template <class Device>
SPARGO_LAUNCHER std::int64_t nodes_in_columns(const MeshColumns<Device>& columns, int height) {
  const ColumnLists lists = columns.lists();
  return reduce<std::int64_t>(
      columns.context, "spargo::semicoarsening::tall", columns.count(),
      KOKKOS_LAMBDA(int column) { return lists.height(column) >= height ? lists.height(column) : 0; });
}

/// Coarsens along the columns of a thin mesh and smooths by solving along them, until one layer is left or the
/// couplings across the columns have caught up.
template <class Matrix, class CycleScalar>
class Semicoarsening final : public Coarsening<Matrix, CycleScalar> {
  using Base = Coarsening<Matrix, CycleScalar>;
  using Step = typename Base::Step;
  using Device = typename Matrix::device_type;
  using Options = AmgOptions<typename Matrix::scalar_type, Device>;

 public:
  Semicoarsening(Options options, bool is_symmetric) : options_(std::move(options)), is_symmetric_(is_symmetric) {}

  std::optional<Step> next(const Matrix& A, const typename Base::Summary& summary) override {
    const bool is_first = !columns_;
    const bool is_demanded = options_.semicoarsening.value_or(options_.columns.has_value());
    if (!options_.near_null_space.empty()) {  // such as the bending of a plate, which one layer cannot hold
      if (is_demanded) fail("Amg: semicoarsening keeps only the constants. Leave out near_null_space, or turn it off");
      return std::nullopt;
    }
    // Upwind rows have one or two dominant couplings too, so a nonsymmetric matrix proves nothing.
    if (!is_demanded && !options_.semicoarsening.value_or(is_symmetric_)) return std::nullopt;
    if (!is_first && !A.communicator().any(columns_->tallest > 1)) return std::nullopt;
    const LineSample sample = sample_lines(A, options_.block_size);
    if (!sample.shows_lines() && !(is_first ? is_demanded : options_.layer_rate.has_value())) return std::nullopt;
    if (is_first) columns_ = finest_columns(A, is_demanded);
    if (is_first && !is_demanded && !are_thin_mesh(A, *columns_)) return std::nullopt;

    const int rate = options_.layer_rate.value_or(rate_for(sample));
    const MeshColumns<Device> fine = *std::exchange(columns_, kept_columns(*columns_, rate));
    if (!A.communicator().any(fine.tallest > 1)) return std::nullopt;
    return Step{std::make_shared<LineLevel<Matrix, CycleScalar>>(A, fine, options_.smoother_degree.value_or(2)),
                line_prolongator<typename Step::Transfer>(A, summary, fine, *columns_, rate), true};
  }

 private:
  /// A line solve is sequential, so taller columns are left to aggregation unless the user insists.
  static constexpr int tallest_unasked = 256;

  [[nodiscard]] MeshColumns<Device> finest_columns(const Matrix& A, bool is_demanded) const {
    if (options_.columns)
      return given_columns(A.context().pooled(), A.row_layout(), options_.block_size, *options_.columns);
    return find_columns(A, options_.block_size, is_demanded ? Layout::most_local_rows : tallest_unasked);
  }

  /// Whether the strong couplings that the sample saw have joined up into columns.
  static bool are_thin_mesh(const Matrix& A, const MeshColumns<Device>& columns) {
    return 4 * A.communicator().sum(nodes_in_columns(columns, 4)) * columns.block_size >= 3 * A.rows();
  }

  /// Line relaxation damps a wave along the columns that is stiffer than a third of the coupling across them, which
  /// is one whose half period is under pi sqrt(3 anisotropy) layers. The coarse level must hold the longer ones.
  static int rate_for(const LineSample& sample) { return static_cast<int>(5 * std::sqrt(sample.anisotropy)); }

  Options options_;
  bool is_symmetric_;
  std::optional<MeshColumns<Device>> columns_;  ///< of the next matrix
};

}  // namespace spargo::detail
