#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/dense/vector.hpp>
#include <spargo/sparse/coo_assembler.hpp>

namespace spargo {

/// Builds a vector from pairs of row and value, by the rules of `CooAssembler`.
template <ScalarType Scalar, DeviceType Device = DefaultDevice, IndexType Offset = int>
class VectorAssembler {
 public:
  using vector_type = Vector<Scalar, Device>;

  /// `rows` has the global row of each value to come, and is not needed afterwards. Collective.
  template <IndexList RowList>
  VectorAssembler(const Layout& layout, const RowList& rows, const Context<Device>& context = {})
      : context_(context), inputs_(rows.size()) {
    layout.communicator().collectively([&] {
      const auto local = detail::localize(context, layout, inputs_, detail::global_indices<Device>(rows), "row");
      const auto groups = detail::group_by_key<Offset>(context, local.indices, local.halo.size());
      halo_ = local.halo;
      sums_ = {groups.offsets, groups.items};
    });
  }

  /// A new vector. `values` is a view or an array with one value for each row index.
  [[nodiscard]] vector_type assemble(const Array<Scalar, Device>& values) const {
    const Layout& layout = halo_.layout();
    const vector_type b =
        layout.communicator().collectively([&] { return vector_type::uninitialized(layout, context_); });
    assemble(values, b);
    return b;
  }

  /// Replaces the values of b, or adds to them.
  void assemble(const Array<Scalar, Device>& values, const vector_type& b, Assembly mode = Assembly::insert) const {
    require_layout(b.layout(), halo_.layout(), "the vector to assemble");
    const auto ghosts = b.communicator().collectively([&] {
      detail::require_count(values.size(), inputs_, "values");
      return Array<Scalar, Device>(context_.pooled(), "spargo::ghosts", halo_.ghost_count());
    });
    detail::sum_inputs(context_, rows(halo_.owned(), halo_.ghost_count()), values.data(), ghosts.data(), false);
    halo_.forest().reduce_begin(ghosts.data());
    detail::sum_inputs(context_, rows(0, halo_.owned()), values.data(), b.data(), mode == Assembly::add);
    halo_.forest().reduce_end(b.data());
  }

 private:
  [[nodiscard]] detail::SumPlan<Device, Offset> rows(int first, int count) const {
    return {sums_.starts.slice(first, count + 1), sums_.order};
  }

  Context<Device> context_;
  std::int64_t inputs_;
  Halo<Device> halo_;
  detail::SumPlan<Device, Offset> sums_;
};

}  // namespace spargo
