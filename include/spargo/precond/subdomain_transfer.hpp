#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/core/group.hpp>
#include <spargo/precond/subdomains.hpp>

namespace spargo::detail {

/// Like `gather`, from a list whose first `owned` items lie in one place and the others in another.
template <class Scalar, class Position, class Device>
SPARGO_LAUNCHER void gather_with_ghosts(const Context<Device>& context, const Scalar* own, std::int64_t owned,
                                        const Scalar* ghosts, const Array<Position, Device>& positions, Scalar* to) {
  const Position* position = positions.data();
  for_each(
      context, "spargo::schwarz::gather", positions.size(),
      KOKKOS_LAMBDA(std::int64_t k) {
        const auto from = static_cast<std::int64_t>(position[k]);
        to[k] = from < owned ? own[from] : ghosts[from - owned];
      },
      2);
}

/// The transpose of that: each item becomes the sum of its copies.
template <class Scalar, class Device>
SPARGO_LAUNCHER void sum_copies(const Context<Device>& context, const Groups<int, Device>& copies, const Scalar* from,
                                Scalar* own, int owned, Scalar* ghosts) {
  const int* offset = copies.offsets.data();
  const int* copy = copies.items.data();
  for_each(
      context, "spargo::schwarz::sum", static_cast<int>(copies.offsets.size() - 1),
      KOKKOS_LAMBDA(int i) {
        Scalar sum = 0;
        for (int k = offset[i]; k < offset[i + 1]; ++k) sum += from[copy[k]];
        *(i < owned ? own + i : ghosts + (i - owned)) = sum;
      },
      4);
}

/// Moves matrix entries and vectors to the subdomains, and solutions back. All calls are collective.
template <CrsMatrixType Matrix>
class SubdomainTransfer {
  using Scalar = typename Matrix::scalar_type;
  using Device = typename Matrix::device_type;
  using V = typename Matrix::vector_type;
  using Plan = Subdomains<Device, typename Matrix::index_type, typename Matrix::offset_type>;

 public:
  enum class Mode : std::uint8_t {
    in_place,  ///< the subdomains hold the owned rows in their order, so vectors need not move
    keep_own,  ///< a row takes its value from the subdomain that it belongs to
    add        ///< a row takes the sum over all subdomains
  };

  SubdomainTransfer(const Plan& plan, Mode mode)
      : plan_(plan),
        mode_(mode),
        blocks_(plan.blocks.pattern),
        ghost_entries_(context(), "spargo::schwarz::ghost_entries", plan.ghost_entries) {
    if (mode == Mode::in_place) return;
    ghosts_ = {context(), "spargo::schwarz::ghosts", plan.overlap.ghost_count()};
    r_ = V::uninitialized(blocks_.row_layout(), context());
    z_ = V::uninitialized(blocks_.row_layout(), context());
    plan.overlap.forest().template prepare_broadcast<Scalar>();
    if (mode != Mode::add) return;
    copies_ = group_by_key<int>(context(), plan.rows, plan.overlap.size());
    plan.overlap.forest().template prepare_reduce<Scalar>();
  }

  /// The matrix of the subdomains, overwritten with the values of A.
  const Matrix& blocks(const Matrix& A) const {
    plan_.ghost_rows.broadcast(A.values().data(), ghost_entries_.data());
    gather_with_ghosts(context(), A.values().data(), A.values().size(), ghost_entries_.data(), plan_.blocks.sources,
                       blocks_.values().data());
    return blocks_;
  }

  /// The row of A that row i of the subdomains is a copy of. Not collective.
  [[nodiscard]] GlobalIndex global_row(int i) const {
    return plan_.overlap.host_map().global(element(context(), plan_.rows, i));
  }

  /// r on the subdomains.
  [[nodiscard]] V distribute(const V& r) const {
    if (mode_ == Mode::in_place) return as_local(r);
    plan_.overlap.forest().broadcast(r.data(), ghosts_.data());
    gather_with_ghosts(context(), r.data(), r.local_size(), ghosts_.data(), plan_.rows, r_.data());
    return r_;
  }

  /// Where `collect(z)` expects the solutions on the subdomains.
  [[nodiscard]] V place_for(const V& z) const { return mode_ == Mode::in_place ? as_local(z) : z_; }

  void collect(const V& z) const {
    if (mode_ == Mode::keep_own) gather(context(), z_.data(), plan_.homes, z.data());
    if (mode_ != Mode::add) return;
    sum_copies(context(), copies_, z_.data(), z.data(), z.local_size(), ghosts_.data());
    plan_.overlap.forest().reduce(ghosts_.data(), z.data());
  }

 private:
  [[nodiscard]] const Context<Device>& context() const { return blocks_.context(); }
  [[nodiscard]] V as_local(const V& x) const { return {blocks_.row_layout(), x.values(), context()}; }

  Plan plan_;
  Mode mode_;
  Matrix blocks_;
  Array<Scalar, Device> ghost_entries_;
  Array<Scalar, Device> ghosts_;
  Groups<int, Device> copies_;
  V r_;
  V z_;
};

}  // namespace spargo::detail
