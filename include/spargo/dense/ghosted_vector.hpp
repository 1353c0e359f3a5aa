#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/dense/structured_grid.hpp>
#include <spargo/parallel/star_forest.hpp>
#include <utility>
#include <vector>

namespace spargo {
namespace detail {

template <class Scalar>
struct CopyPoint {
  GridView<Scalar> from, to;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(int i, int j, int k) const {
    for (int unknown = 0; unknown < to.unknowns; ++unknown) to(i, j, k, unknown) = from(i, j, k, unknown);
  }
};

}  // namespace detail

/// The values on a rank's box of a grid and on layers of ghost points around it, edges and corners included. Ghosts
/// beyond the end of an axis that is not periodic start as zero and belong to the user. Copies share the values.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
class GhostedVector {
 public:
  /// `width` may exceed the boxes of the neighbours. Collective.
  explicit GhostedVector(StructuredGrid<Device> grid, int width = 1) : grid_(std::move(grid)), box_(grid_.owned()) {
    const Context<Device> context = grid_.context().pooled();
    const Layout& layout = grid_.layout();
    if (width < 0) fail("GhostedVector: the width is {}, but must not be negative", width);
    layout.communicator().collectively([&] {
      widen(width);
      const auto [roots, places] = list_ghosts();
      forest_ = StarForest<Device>(layout.communicator(), roots, context);
      places_ = to_device(context, "spargo::grid::places", places);
      ghosts_ = {context, "spargo::grid::ghosts", places_.size()};
      values_ = filled<Scalar>(context, "spargo::grid::ghosted", box_.size() * grid_.unknowns(), 0);
      forest_.template prepare_broadcast<Scalar>();
    });
  }

  /// For kernels. Periodic ghosts have coordinates below 0 and from the number of points up.
  [[nodiscard]] GridView<Scalar> view() const { return {values_.data(), box_, grid_.unknowns()}; }

  /// Takes the values of x, on the owned points and the ghosts. Collective.
  void gather(const Vector<Scalar, Device>& x) const {
    const GridView<Scalar> owned = grid_.view(x);
    forest_.broadcast_begin(x.data());
    copy_owned(owned, view());
    forest_.broadcast_end(ghosts_.data());
    scatter(grid_.context(), ghosts_.data(), places_, values_.data());
  }

  /// Overwrites x with the owned values plus all their ghosts: the transpose of `gather`. Collective.
  void sum_into(const Vector<Scalar, Device>& x) const {
    const GridView<Scalar> owned = grid_.view(x);
    spargo::gather(grid_.context(), values_.data(), places_, ghosts_.data());
    forest_.reduce_begin(ghosts_.data());
    copy_owned(view(), owned);
    forest_.reduce_end(x.data());
  }

 private:
  void copy_owned(const GridView<Scalar>& from, const GridView<Scalar>& to) const {
    for_each_point(grid_, "spargo::grid::copy", detail::CopyPoint<Scalar>{from, to});
  }

  void widen(int width) {
    if (box_.size() == 0) return;
    double rows = grid_.unknowns();
    for (int axis = 0; axis < grid_.dimensions(); ++axis) rows *= box_.extent(axis) + 2.0 * width;
    if (rows > Layout::most_local_rows) fail("GhostedVector: {} values are too many for one rank", rows);
    for (int axis = 0; axis < grid_.dimensions(); ++axis) {
      box_.begin[axis] -= width;
      box_.end[axis] += width;
    }
  }

  /// The owner of each ghost value, and its place in the box.
  [[nodiscard]] std::pair<std::vector<Root>, std::vector<int>> list_ghosts() const {
    const GridMap map = grid_.host_map();
    std::vector<Root> roots;
    std::vector<int> places;
    for (int number = 0; number < box_.size(); ++number) {
      const auto [i, j, k] = box_.point(number);
      if (map.owned.contains(i, j, k)) {
        number += map.owned.extent(0) - 1;
      } else if (const GlobalIndex row = map.index(i, j, k); row >= 0) {
        const int owner = grid_.layout().owner(row);
        for (int unknown = 0; unknown < map.unknowns; ++unknown) {
          roots.push_back({owner, row + unknown - grid_.layout().start(owner)});
          places.push_back(number * map.unknowns + unknown);
        }
      }
    }
    return {std::move(roots), std::move(places)};
  }

  StructuredGrid<Device> grid_;
  GridBox box_;
  StarForest<Device> forest_;
  Array<int, Device> places_;
  Array<Scalar, Device> ghosts_;
  Array<Scalar, Device> values_;
};

}  // namespace spargo
