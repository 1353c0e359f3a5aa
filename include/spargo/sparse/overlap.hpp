#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/core/algorithms.hpp>
#include <spargo/sparse/pattern.hpp>

namespace spargo::detail {

/// Some of the tiles of a matrix, which are runs of equally many rows. A null list stands for the first `count`.
struct Tiles {
  const int* list = nullptr;
  int count = 0;

  KOKKOS_FORCEINLINE_FUNCTION int operator[](int k) const { return list != nullptr ? list[k] : k; }
};

/// The boundary copies x in runs of this many columns, which is cheaper than picking them.
inline constexpr int boundary_run = 16;

template <class Device>
struct TileSplit {
  Array<int, Device> interior;  ///< tiles that read no ghost
  Array<int, Device> boundary;
  Array<int, Device> boundary_runs;  ///< of the owned columns that boundary tiles read
};

template <class Device, class Index, class Offset>
SPARGO_LAUNCHER TileSplit<Device> split_tiles(const Pattern<Device, Index, Offset>& pattern, int tile_rows) {
  const Context<Device> context = pattern.context.pooled();
  const int rows = pattern.local_rows();
  const int tiles = divide_up(rows, tile_rows);
  const int owned = pattern.columns.owned();
  const Array<bool, Device> tile_flags(context, "spargo::is_boundary", tiles);
  const auto column_flags = filled<int>(context, "spargo::is_read", divide_up(pattern.columns.size(), boundary_run), 0);
  const Offset* offset = pattern.offsets.data();
  const Index* column = pattern.indices.data();
  bool* is_boundary = tile_flags.data();
  int* is_read = column_flags.data();
  for_each(
      context, "spargo::split_tiles", tiles,
      KOKKOS_LAMBDA(int tile) {
        const Offset begin = offset[tile * tile_rows];
        const Offset end = offset[Kokkos::min(rows, (tile + 1) * tile_rows)];
        int highest = -1;
        for (Offset k = begin; k < end; k += 16) prefetch<2048>(column + k);
        for (Offset k = begin; k < end; ++k) highest = Kokkos::max(highest, static_cast<int>(column[k]));
        is_boundary[tile] = highest >= owned;
        if (highest < owned) return;
        for (Offset k = begin; k < end; ++k)
          Kokkos::atomic_store(is_read + static_cast<unsigned>(column[k]) / boundary_run, 1);
      },
      256);
  return {select(
              context, "spargo::interior", tiles, KOKKOS_LAMBDA(int tile) { return !is_boundary[tile]; }),
          select(
              context, "spargo::boundary", tiles, KOKKOS_LAMBDA(int tile) { return is_boundary[tile]; }),
          select(
              context, "spargo::boundary_runs", divide_up(owned, boundary_run),
              KOKKOS_LAMBDA(int j) { return is_read[j] != 0; })};
}

/// All tiles, those with many entries first. Started late, they would leave most of a GPU idle until they end.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER Array<int, Device> heavy_tiles_first(const Pattern<Device, Index, Offset>& pattern, int tile_rows) {
  const Context<Device> context = pattern.context.pooled();
  const int rows = pattern.local_rows();
  const int tiles = divide_up(rows, tile_rows);
  const std::int64_t heavy = 2 * pattern.entries() / tiles;
  const Array<int, Device> classes(context, "spargo::tile_classes", tiles + 1);
  const Offset* offset = pattern.offsets.data();
  int* is_light = classes.data();
  for_each(
      context, "spargo::weigh_tiles", tiles, KOKKOS_LAMBDA(int tile) {
        const Offset entries = offset[Kokkos::min(rows, (tile + 1) * tile_rows)] - offset[tile * tile_rows];
        is_light[tile] = static_cast<std::int64_t>(entries) < heavy ? 1 : 0;
      });
  const int light = static_cast<int>(lengths_to_offsets(context, classes).total);
  const Array<int, Device> order(context, "spargo::tile_order", tiles);
  const int* light_before = classes.data();
  int* tile_at = order.data();
  for_each(
      context, "spargo::order_tiles", tiles, KOKKOS_LAMBDA(int tile) {
        const int before = light_before[tile];
        tile_at[light_before[tile + 1] > before ? tiles - light + before : tile - before] = tile;
      });
  return order;
}

template <class T, class Device>
SPARGO_LAUNCHER void copy_runs(const Context<Device>& context, const Array<int, Device>& runs, int size, const T* from,
                               T* to) {
  const int* run = runs.data();
  for_each_list(
      context, "spargo::copy_boundary", static_cast<int>(runs.size()), KOKKOS_LAMBDA(int k, int lane) {
        const std::int64_t first = run[k] * boundary_run;
        const bool is_whole = first + boundary_run <= size;
        if (is_whole) {
          SPARGO_LANES
          for (int e = lane; e < boundary_run; e += list_lanes<Device>) to[first + e] = from[first + e];
        }
        for (std::int64_t j = first + lane; j < size && !is_whole; j += list_lanes<Device>) to[j] = from[j];
      });
}

/// Runs a product kernel on the interior tiles while the ghosts of x travel, and then on the boundary tiles.
///
/// The boundary reads a copy of the little that it needs of x, with the ghosts behind it. So users' vectors need no
/// room for ghosts, and the kernel is the one that a single process runs.
template <class T, DeviceType Device>
class Overlap {
 public:
  Overlap() = default;

  /// Collective.
  template <class Index, class Offset>
  Overlap(const Pattern<Device, Index, Offset>& pattern, int tile_rows)
      : halo_(pattern.columns), tile_rows_(tile_rows), tiles_(divide_up(pattern.local_rows(), tile_rows)) {
    if constexpr (is_gpu<Device>) {
      if (!halo_.communicates() && tiles_ > 1024 && pattern.longest_row > 2 * pattern.entries() / tiles_)
        split_.interior = heavy_tiles_first(pattern, tile_rows);
    }
    if (!halo_.communicates()) return;
    split_ = split_tiles(pattern, tile_rows);
    // Padding multiplies any element by zero, so none may be a NaN.
    extended_ = filled(pattern.context.pooled(), "spargo::ghosts", halo_.size(), T{});
    halo_.forest().template prepare_broadcast<T>();
  }

  /// Returns the sum of `kernel(tiles, x)` over the calls.
  template <class Sum, class Kernel>
  Sum run(const Context<Device>& context, const T* x, const Kernel& kernel) const {
    return run<Sum>(context, x, extended_.data(), kernel);
  }

  /// The same for items of another type, and a kernel that reads only the columns that its tiles have.
  template <class Sum, class Item, class Kernel>
  Sum run_wide(const Context<Device>& context, const Item* x, const Kernel& kernel) const {
    const Array<Item, Device> extended(context.pooled(), "spargo::ghosts", extended_.size());
    return run<Sum>(context, x, extended.data(), kernel);
  }

  [[nodiscard]] int tile_rows() const { return tile_rows_; }

 private:
  template <class Sum, class Item, class Kernel>
  Sum run(const Context<Device>& context, const Item* x, Item* extended, const Kernel& kernel) const {
    if (!halo_.communicates()) return kernel(Tiles{split_.interior.data(), tiles_}, x);
    const StarForest<Device> forest = halo_.forest();
    forest.broadcast_begin(x);
    copy_runs(context, split_.boundary_runs, halo_.owned(), x, extended);
    Sum sum = kernel(listed(split_.interior), x);
    forest.broadcast_end(extended + halo_.owned());
    sum += kernel(listed(split_.boundary), extended);
    return sum;
  }

  static Tiles listed(const Array<int, Device>& tiles) { return {tiles.data(), static_cast<int>(tiles.size())}; }

  Halo<Device> halo_;
  int tile_rows_ = 1;
  int tiles_ = 0;
  TileSplit<Device> split_;
  Array<T, Device> extended_;
};

}  // namespace spargo::detail
