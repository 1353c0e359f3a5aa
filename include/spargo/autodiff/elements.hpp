#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <memory>
#include <spargo/autodiff/element_kernel.hpp>
#include <spargo/sparse/coo_assembler.hpp>
#include <utility>

namespace spargo {
namespace detail {

/// The loops over the elements of one kernel, which is all that an assembler knows of it. `unknowns` gives the place
/// in `state` and `direction` of each input of each element.
template <class Scalar>
class ElementLoops {
 public:
  ElementLoops(int element_count, int input_count, int output_count)
      : count(element_count), inputs(input_count), outputs(output_count) {}
  virtual ~ElementLoops() = default;

  virtual void residuals(const int* unknowns, const Scalar* state, Scalar* results) const = 0;
  virtual void products(const int* unknowns, const Scalar* state, const Scalar* direction, Scalar* results) const = 0;
  virtual void jacobians(const int* unknowns, const Scalar* state, int first, int size, Scalar* results) const = 0;

  int count;
  int inputs;
  int outputs;
};

template <class Kernel, class Scalar, class Device>
class KernelLoops final : public ElementLoops<Scalar> {
 public:
  KernelLoops(Kernel kernel, int elements, const Context<Device>& context)
      : ElementLoops<Scalar>(elements, Kernel::inputs, Kernel::outputs),
        kernel_(std::move(kernel)),
        context_(context),
        data_(context, "spargo::elements::data", PreparedKernel<Kernel> ? elements : 0) {
    prepare();
  }

  [[nodiscard]] Kernel& kernel() { return kernel_; }

  void prepare() const {
    if constexpr (PreparedKernel<Kernel>)
      for_each(context_, "spargo::elements::prepare", this->count, PrepareElement<Kernel>{kernel_, data_.data()}, cost);
  }

  void residuals(const int* unknowns, const Scalar* state, Scalar* results) const override {
    for_each(context_, "spargo::elements::residual", this->count,
             ElementResidual<Kernel, Scalar>{bind(unknowns, state), results}, cost);
  }

  void products(const int* unknowns, const Scalar* state, const Scalar* direction, Scalar* results) const override {
    for_each(context_, "spargo::elements::product", this->count,
             ElementProduct<Kernel, Scalar>{bind(unknowns, state), direction, results}, cost);
  }

  void jacobians(const int* unknowns, const Scalar* state, int first, int size, Scalar* results) const override {
    element_jacobians(context_, bind(unknowns, state), first, size, results);
  }

 private:
  static constexpr int cost = BoundKernel<Kernel, Scalar>::cost;

  [[nodiscard]] BoundKernel<Kernel, Scalar> bind(const int* unknowns, const Scalar* state) const {
    return {kernel_, data_.data(), unknowns, state};
  }

  Kernel kernel_;
  Context<Device> context_;
  Array<ElementData<Kernel>, Device> data_;
};

/// A copy of a user's indices, of any integer type.
template <class Device, class List>
SPARGO_LAUNCHER Array<GlobalIndex, Device> widened(const Context<Device>& context, const List& list) {
  const Array<GlobalIndex, Device> copy(context, "spargo::elements::indices", list.size());
  const auto index_of = global_indices<Device>(list);
  GlobalIndex* index = copy.data();
  for_each(
      context, "spargo::elements::indices", copy.size(), KOKKOS_LAMBDA(std::int64_t k) { index[k] = index_of(k); });
  context.fence();
  return copy;
}

}  // namespace detail

/// `Elements` of any kernel, as `ElementAssembler` takes them.
template <RealScalar Scalar, DeviceType Device>
struct ElementSet {
  Context<Device> context;
  Array<GlobalIndex, Device> inputs;
  Array<GlobalIndex, Device> outputs;
  std::shared_ptr<detail::ElementLoops<Scalar>> loops;
};

/// This rank's elements of one kind, such as cells, faces or the stencils of grid points. Copies share the kernel, and
/// so do assemblers.
template <class Kernel, RealScalar Scalar = double, DeviceType Device = DefaultDevice>
requires ElementKernelFor<Kernel, Scalar> && ElementKernelFor<Kernel, Dual<Scalar, 1>>
class Elements : public ElementSet<Scalar, Device> {
 public:
  /// The lists give, element after element, the global unknowns that the kernel reads and the rows that it adds to,
  /// on any rank. A negative input reads as zero, and a negative output is dropped.
  template <IndexList InputList, IndexList OutputList>
  Elements(Kernel kernel, const InputList& input_list, const OutputList& output_list, const Context<Device>& on = {})
      : ElementSet<Scalar, Device>{on, detail::widened(on, input_list), detail::widened(on, output_list),
                                   std::make_shared<Loops>(std::move(kernel), count(input_list, output_list), on)} {}

  /// For a kernel that adds to the rows of the unknowns that it reads.
  template <IndexList List>
  Elements(Kernel kernel, const List& unknowns, const Context<Device>& on = {})
      : Elements(std::move(kernel), unknowns, unknowns, on) {}

  /// The kernel, whose parameters may be changed between evaluations.
  [[nodiscard]] Kernel& kernel() const { return static_cast<Loops&>(*this->loops).kernel(); }

  /// Calls the kernel's `prepare` again, as after a mesh has moved.
  void prepare() const { static_cast<Loops&>(*this->loops).prepare(); }

 private:
  using Loops = detail::KernelLoops<Kernel, Scalar, Device>;

  /// The whole elements in both lists. The assembler refuses what is left over, since it can do so on all ranks.
  static int count(const auto& input_list, const auto& output_list) {
    return static_cast<int>(
        std::min<std::int64_t>(input_list.size() / Kernel::inputs, output_list.size() / Kernel::outputs));
  }
};

}  // namespace spargo
