#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>
#include <spargo/core/algorithms.hpp>
#include <spargo/parallel/layout.hpp>
#include <spargo/parallel/star_forest.hpp>
#include <utility>
#include <vector>

namespace spargo {

/// Translates between global indices and a rank's local ones, inside a kernel.
struct IndexMap {
  GlobalIndex first = 0;
  int owned = 0;
  int ghost_count = 0;
  const GlobalIndex* ghosts = nullptr;

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION GlobalIndex global(int local) const {
    return local < owned ? first + local : ghosts[local - owned];
  }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION bool owns(GlobalIndex index) const {
    return index >= first && index < first + owned;
  }
  /// `index` must be owned or a ghost.
  [[nodiscard]] KOKKOS_FUNCTION int local(GlobalIndex index) const {
    return owns(index) ? static_cast<int>(index - first) : owned + lower_bound(ghosts, ghost_count, index);
  }
  /// The number here of what `other`, which owns the same indices, calls `index`.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int local(const IndexMap& other, int index) const {
    return index < owned ? index : local(other.global(index));
  }
};

/// A rank's local numbering: the indices that it owns, then its ghosts, which other ranks own, in ascending order.
template <DeviceType Device = DefaultDevice>
class Halo {
 public:
  Halo() = default;

  /// Without ghosts on any rank.
  explicit Halo(Layout layout) : layout_(std::move(layout)) {}

  /// With ghosts for those of `needed` that other ranks own. They may repeat and come in any order. Collective.
  Halo(Layout layout, std::vector<GlobalIndex> needed, const Context<Device>& context = {})
      : layout_(std::move(layout)) {
    layout_.communicator().collectively([&] {
      keep_distinct_ghosts(needed);
      if (std::ssize(needed) > Layout::most_local_rows - owned()) fail("Halo: {} ghosts are too many", needed.size());
      std::vector<Root> roots;
      for (const GlobalIndex ghost : needed) {
        if (ghost < 0 || ghost >= layout_.size()) fail("Halo: index {} is outside [0, {})", ghost, layout_.size());
        const int owner = layout_.owner(ghost);
        roots.push_back({owner, ghost - layout_.start(owner)});
      }
      if (layout_.communicator().is_serial()) return;
      ghosts_ = std::make_shared<Ghosts>(Ghosts{needed, to_device(context.pooled(), "spargo::halo::ghosts", needed),
                                                StarForest<Device>(layout_.communicator(), roots, context)});
    });
  }

  [[nodiscard]] const Layout& layout() const { return layout_; }
  /// Whether any rank may have ghosts. The same answer on every rank.
  [[nodiscard]] bool communicates() const { return ghosts_ != nullptr; }
  [[nodiscard]] int owned() const { return layout_.local_size(); }
  [[nodiscard]] int ghost_count() const { return ghosts_ ? static_cast<int>(ghosts_->on_host.size()) : 0; }
  [[nodiscard]] int size() const { return owned() + ghost_count(); }

  /// The global indices of the ghosts.
  [[nodiscard]] std::vector<GlobalIndex> ghosts() const {
    return ghosts_ ? ghosts_->on_host : std::vector<GlobalIndex>();
  }
  /// The forest whose roots are the owned indices and whose leaves are the ghosts.
  [[nodiscard]] StarForest<Device> forest() const { return ghosts_ ? ghosts_->forest : StarForest<Device>(); }

  /// For kernels.
  [[nodiscard]] IndexMap map() const {
    return {layout_.first(), owned(), ghost_count(), ghosts_ ? ghosts_->on_device.data() : nullptr};
  }
  [[nodiscard]] IndexMap host_map() const {
    return {layout_.first(), owned(), ghost_count(), ghosts_ ? ghosts_->on_host.data() : nullptr};
  }

  /// Brings the ghosts of an array of `size()` elements up to date. Collective.
  template <class T>
  void exchange(const Array<T, Device>& values) const {
    if (ghosts_) ghosts_->forest.broadcast(values.data(), values.data() + owned());
  }

 private:
  /// Leaves the indices that other ranks own, ascending and once each.
  void keep_distinct_ghosts(std::vector<GlobalIndex>& indices) const {
    // Most repeats come close together, and a table of the latest indices spares the sort those.
    std::vector<GlobalIndex> latest(std::bit_ceil(std::clamp<std::size_t>(indices.size(), 2, 1 << 15)));
    const GlobalIndex mask = std::ssize(latest) - 1;
    std::iota(latest.begin(), latest.end(), 1);  // each place starts with an index that cannot land there
    std::erase_if(indices, [&](GlobalIndex index) {
      return layout_.owns(index) || std::exchange(latest[index & mask], index) == index;
    });
    std::sort(indices.begin(), indices.end());
    indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  }

  struct Ghosts {
    std::vector<GlobalIndex> on_host;
    Array<GlobalIndex, Device> on_device;
    StarForest<Device> forest;
  };

  Layout layout_;
  std::shared_ptr<const Ghosts> ghosts_;
};

namespace detail {

/// The halo that `n` global indices `index_of(k)` need. Negative ones are passed over. Only ghosts visit the host.
template <DeviceType Device, class IndexOf>
SPARGO_LAUNCHER Halo<Device> halo_for(const Context<Device>& context, const Layout& layout, std::int64_t n,
                                      const IndexOf& index_of) {
  if (layout.communicator().is_serial()) return Halo<Device>(layout);
  const IndexMap owner = Halo<Device>(layout).map();
  const auto is_foreign = KOKKOS_LAMBDA(GlobalIndex index) { return index >= 0 && !owner.owns(index); };
  const auto count = reduce<std::int64_t>(
      context, "spargo::halo::count", n, KOKKOS_LAMBDA(std::int64_t k) { return is_foreign(index_of(k)) ? 1 : 0; });
  const auto cursor = filled<std::int64_t>(context.pooled(), "spargo::halo::cursor", 1, 0);
  const Array<GlobalIndex, Device> foreign(context.pooled(), "spargo::halo::foreign", count);
  std::int64_t* next = cursor.data();
  GlobalIndex* found = foreign.data();
  for_each(
      context, "spargo::halo::list", count > 0 ? n : 0, KOKKOS_LAMBDA(std::int64_t k) {
        const GlobalIndex index = index_of(k);
        if (is_foreign(index)) found[Kokkos::atomic_fetch_inc(next)] = index;
      });
  return Halo<Device>(layout, to_host(context, foreign), context);
}

}  // namespace detail
}  // namespace spargo
