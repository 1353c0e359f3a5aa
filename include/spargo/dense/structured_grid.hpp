#pragma once

#include <Kokkos_Core.hpp>
#include <array>
#include <limits>
#include <numeric>
#include <spargo/dense/grid_axis.hpp>
#include <spargo/dense/vector.hpp>
#include <utility>
#include <vector>

namespace spargo {

/// The coordinates of a grid point. Those of absent dimensions are 0.
using GridPoint = Kokkos::Array<int, 3>;

/// The points from `begin` up to `end` along each axis, numbered with the first axis fastest.
struct GridBox {
  GridPoint begin{};
  GridPoint end{};

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int extent(int axis) const { return end[axis] - begin[axis]; }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION GlobalIndex size() const {
    return GlobalIndex{extent(0)} * extent(1) * extent(2);
  }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION bool contains(int i, int j, int k) const {
    return i >= begin[0] && i < end[0] && j >= begin[1] && j < end[1] && k >= begin[2] && k < end[2];
  }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int number(int i, int j, int k) const {
    return ((k - begin[2]) * extent(1) + j - begin[1]) * extent(0) + i - begin[0];
  }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION GridPoint point(int number) const {
    const int line = number / extent(0);
    return {begin[0] + number % extent(0), begin[1] + line % extent(1), begin[2] + line / extent(1)};
  }
};

/// The values on a box, by the global coordinates of the point and the unknown. For kernels; it owns nothing.
template <class T>
struct GridView {
  T* data = nullptr;
  GridBox box;
  int unknowns = 1;

  KOKKOS_FORCEINLINE_FUNCTION T& operator()(int i, int j = 0, int k = 0, int unknown = 0) const {
    return data[box.number(i, j, k) * unknowns + unknown];
  }
};

/// What a kernel knows of a `StructuredGrid`, which must outlive it.
struct GridMap {
  GridBox owned;
  GridPoint points{};
  GridPoint parts{};
  Kokkos::Array<bool, 3> periodic{};
  int unknowns = 1;
  Kokkos::Array<const int*, 3> cuts{};
  Kokkos::Array<const int*, 3> positions{};

  /// The global row of an unknown at any point. Periodic axes wrap round; beyond the ends of others it is -1, which
  /// `CooAssembler` ignores.
  [[nodiscard]] KOKKOS_FUNCTION GlobalIndex index(int i, int j = 0, int k = 0, int unknown = 0) const {
    GridPoint at{i, j, k};
    GridBox box = owned;
    SPARGO_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      if (at[axis] >= owned.begin[axis] && at[axis] < owned.end[axis]) continue;
      if (periodic[axis]) at[axis] = (at[axis] % points[axis] + points[axis]) % points[axis];
      if (at[axis] < 0 || at[axis] >= points[axis]) return -1;
      const int next = lower_bound(cuts[axis], parts[axis], at[axis] + 1);
      box.begin[axis] = cuts[axis][next - 1];
      box.end[axis] = cuts[axis][next];
    }
    return (first_point(box) + box.number(at[0], at[1], at[2])) * unknowns + unknown;
  }

  /// Where point i of an axis lies, in steps of the finest grid, for i from -1 to the number of points. Beyond the
  /// ends of an axis that is not periodic, that is one finest step further out.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int position(int axis, int i) const { return positions[axis][i + 1]; }

  /// The points in the boxes of all lower ranks.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION GlobalIndex first_point(const GridBox& box) const {
    const GlobalIndex in_layer = GlobalIndex{box.begin[1]} * points[0] + GlobalIndex{box.extent(1)} * box.begin[0];
    return GlobalIndex{box.begin[2]} * points[0] * points[1] + in_layer * box.extent(2);
  }
};

/// What a `StructuredGrid` has beside its size.
struct GridOptions {
  int unknowns = 1;                ///< of a point, which are consecutive rows
  std::array<bool, 3> periodic{};  ///< along each axis
  std::vector<int> ranks{};        ///< along each axis; by default what makes the smallest faces between boxes
};

/// A grid of points in one to three dimensions, of which each rank owns one box. A box may be empty.
template <DeviceType Device = DefaultDevice>
class StructuredGrid {
 public:
  /// `points` has their number along each axis. All ranks pass the same arguments.
  explicit StructuredGrid(const std::vector<int>& points, const GridOptions& options = {},
                          const Communicator& communicator = {}, const Context<Device>& context = {})
      : StructuredGrid(make_axes(points, options, communicator.size()), static_cast<int>(points.size()),
                       options.unknowns, communicator, context) {}

  [[nodiscard]] const Context<Device>& context() const { return context_; }
  /// The rows of vectors and matrices on this grid.
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] int dimensions() const { return dimensions_; }
  [[nodiscard]] int unknowns() const { return map_.unknowns; }
  [[nodiscard]] int points(int axis) const { return map_.points[axis]; }
  /// The points of this rank.
  [[nodiscard]] const GridBox& owned() const { return map_.owned; }
  [[nodiscard]] const detail::GridAxis& axis(int axis) const { return axes_[axis]; }

  /// For kernels.
  [[nodiscard]] const GridMap& map() const { return map_; }
  /// For host code; it has indices but no positions.
  [[nodiscard]] GridMap host_map() const {
    GridMap map = map_;
    map.cuts = {axes_[0].cuts.data(), axes_[1].cuts.data(), axes_[2].cuts.data()};
    map.positions = {};
    return map;
  }

  /// This rank's values of x, by their coordinates.
  template <class Scalar>
  [[nodiscard]] GridView<Scalar> view(const Vector<Scalar, Device>& x) const {
    require_layout(x.layout(), layout_, "the vector on the grid");
    return {x.data(), owned(), unknowns()};
  }

  /// The grid of every other point and both ends of each axis; two points become one. It moves onto fewer ranks to
  /// keep `least_rows_per_rank` on each.
  [[nodiscard]] StructuredGrid coarsened(int least_rows_per_rank = 2000) const {
    Axes axes = {axes_[0].coarsened(), axes_[1].coarsened(), axes_[2].coarsened()};
    const GlobalIndex rows = GlobalIndex{axes[0].points()} * axes[1].points() * axes[2].points() * unknowns();
    for (int group = 1;; group *= 2) {
      GlobalIndex ranks = 1;
      for (const detail::GridAxis& axis : axes) ranks *= divide_up(axis.parts(), group);
      if (ranks > 1 && rows < ranks * least_rows_per_rank) continue;
      for (detail::GridAxis& axis : axes) axis.merge_parts(group);
      return {std::move(axes), dimensions_, unknowns(), layout_.communicator(), context_};
    }
  }

 private:
  using Axes = std::array<detail::GridAxis, 3>;

  StructuredGrid(Axes axes, int dimensions, int unknowns, const Communicator& communicator,
                 const Context<Device>& context)
      : context_(context), axes_(std::move(axes)), dimensions_(dimensions) {
    std::vector<GlobalIndex> starts = {0};
    for (int rank = 0; rank < communicator.size(); ++rank)
      starts.push_back(starts.back() + box(rank).size() * unknowns);
    layout_ = Layout(communicator, std::move(starts));
    map_.owned = box(communicator.rank());
    map_.unknowns = unknowns;
    for (int a = 0; a < 3; ++a) {
      std::vector<int> table = axes_[a].cuts;
      for (int i = -1; i <= axes_[a].points(); ++i) table.push_back(axes_[a].position(i));
      tables_[a] = to_device(context.pooled(), "spargo::grid::axis", table);
      map_.points[a] = axes_[a].points();
      map_.parts[a] = axes_[a].parts();
      map_.periodic[a] = axes_[a].is_periodic;
      map_.cuts[a] = tables_[a].data();
      map_.positions[a] = tables_[a].data() + axes_[a].cuts.size();
    }
  }

  [[nodiscard]] GridBox box(int rank) const {
    GridBox result;
    for (int a = 0; a < 3; rank /= axes_[a++].parts()) {
      result.begin[a] = axes_[a].cuts[rank % axes_[a].parts()];
      result.end[a] = axes_[a].cuts[rank % axes_[a].parts() + 1];
    }
    return result;
  }

  /// The factors of `ranks` that leave the fewest boxes empty, and among those cut through the fewest points.
  static std::vector<int> best_parts(const std::vector<int>& points, int ranks) {
    std::vector<int> best;
    std::pair<double, double> least = {std::numeric_limits<double>::infinity(), 0};
    for (int x = 1; x <= ranks; ++x) {
      for (int y = 1; ranks % x == 0 && x * y <= ranks; ++y) {
        if (ranks % (x * y) != 0) continue;
        const std::vector<int> parts = {x, y, ranks / (x * y)};
        std::pair<double, double> cost = {-1, 0};
        for (int a = 0; a < 3; ++a) {
          cost.first *= std::min(parts[a], points[a]);
          cost.second += (parts[a] - 1.0) / points[a];
        }
        if (cost < least) std::tie(least, best) = std::pair(cost, parts);
      }
    }
    return best;
  }

  static Axes make_axes(std::vector<int> points, const GridOptions& options, int ranks) {
    const std::size_t dimensions = points.size();
    if (dimensions < 1 || dimensions > 3) fail("StructuredGrid: {} dimensions were given; 1 to 3 work", dimensions);
    if (std::ranges::min(points) < 1 || options.unknowns < 1)
      fail("StructuredGrid: every axis needs a point, and every point an unknown");
    points.resize(3, 1);
    if (1.0 * points[0] * points[1] * points[2] * options.unknowns > 1.0 * ranks * Layout::most_local_rows)
      fail("StructuredGrid: {} by {} by {} points are too many for {} ranks", points[0], points[1], points[2], ranks);
    std::vector<int> parts = options.ranks.empty() ? best_parts(points, ranks) : options.ranks;
    const bool has_all_axes = options.ranks.empty() || parts.size() == dimensions;
    parts.resize(3, 1);
    if (!has_all_axes || std::ranges::min(parts) < 1 || 1.0 * parts[0] * parts[1] * parts[2] != ranks)
      fail("StructuredGrid: `ranks` needs {} positive numbers whose product is {}", dimensions, ranks);

    Axes axes;
    for (std::size_t a = 0; a < 3; ++a) {
      axes[a] = {std::vector<int>(points[a]), points[a], a < dimensions && options.periodic[a], {}};
      std::iota(axes[a].positions.begin(), axes[a].positions.end(), 0);
      for (GlobalIndex p = 0; p <= parts[a]; ++p) axes[a].cuts.push_back(divide_up(p * points[a], parts[a]));
    }
    return axes;
  }

  Context<Device> context_;
  Axes axes_;
  int dimensions_;
  Layout layout_;
  std::array<Array<int, Device>, 3> tables_;
  GridMap map_;
};

/// Calls `body(i, j, k)` for every point that this rank owns. The calls must be independent.
template <DeviceType Device, class Body>
SPARGO_LAUNCHER void for_each_point(const StructuredGrid<Device>& grid, const char* label, const Body& body) {
  const GridBox box = grid.owned();
  for_each(
      grid.context(), label, static_cast<int>(box.size()),
      KOKKOS_LAMBDA(int number) {
        const GridPoint point = box.point(number);
        body(point[0], point[1], point[2]);
      },
      8);
}

}  // namespace spargo
