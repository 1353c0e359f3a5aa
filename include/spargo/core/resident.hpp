#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/core/array.hpp>
#include <spargo/core/launch.hpp>
#include <type_traits>

namespace spargo::detail {

/// A copy that reads like a pointer. A CPU keeps it in registers, since no store can alias it.
template <class T>
struct Copied {
  T value;
  KOKKOS_FORCEINLINE_FUNCTION const T& operator*() const { return value; }
};

template <class T>
struct StoreValue {
  T* target;
  T value;
  KOKKOS_FUNCTION void operator()(int /*thread*/) const { *target = value; }
};

template <class T, class Rule>
struct ConcludeFrom {
  T* target;
  typename Rule::Sum sum;
  KOKKOS_FUNCTION void operator()(int /*thread*/) const { Rule::conclude(*target, sum); }
};

/// Kokkos calls `final` once, on the device, when all terms are in.
template <class T, class Rule, class Body>
struct ReduceAndConclude : KokkosFunctor<typename Rule::Sum, Body> {
  T* target;
  KOKKOS_FUNCTION void final(typename Rule::Sum& sum) const { Rule::conclude(*target, sum); }
};

/// A small value that lives where kernels run, so that sums can change it and later kernels read it while the host
/// runs ahead. A `Rule` says how a sum changes it: it has a type `Sum` and `static conclude(T&, Sum)`.
template <class T, DeviceType Device, bool = is_gpu<Device>>
class Resident {
 public:
  static constexpr bool is_remote = false;  ///< whether `read` waits for a device
  using Handle = Copied<T>;

  Resident(const Context<Device>& context, const T& value) : context_(context), value_(value) {}

  /// For the next kernel, which reads the value as `*handle`.
  [[nodiscard]] Handle handle() const { return {value_}; }
  [[nodiscard]] T read() const { return value_; }

  template <class Rule>
  void conclude(const typename Rule::Sum& sum) {
    Rule::conclude(value_, sum);
  }

  /// Concludes from the sum of `body(i)` for i in [0, n).
  template <class Rule, class Body>
  void reduce_and_conclude(const char* label, int n, const Body& body) {
    conclude<Rule>(reduce<typename Rule::Sum>(context_, label, n, body));
  }

 private:
  Context<Device> context_;
  T value_;
};

template <class T, DeviceType Device>
class Resident<T, Device, true> {
 public:
  static constexpr bool is_remote = true;
  using Handle = const T*;

  Resident(const Context<Device>& context, const T& value)
      : context_(context.pooled()), value_(context_, "spargo::resident", 1) {
    for_each(context_, "spargo::resident::store", 1, StoreValue<T>{value_.data(), value});
  }

  [[nodiscard]] Handle handle() const { return value_.data(); }
  [[nodiscard]] T read() const { return element(context_, value_, 0); }

  template <class Rule>
  void conclude(const typename Rule::Sum& sum) {
    for_each(context_, "spargo::resident::conclude", 1, ConcludeFrom<T, Rule>{value_.data(), sum});
  }

  template <class Rule, class Body>
  void reduce_and_conclude(const char* label, int n, const Body& body) {
    using Sum = typename Rule::Sum;
    using Policy = Kokkos::RangePolicy<typename Device::execution_space, Kokkos::IndexType<int>>;
    // Kokkos does not wait for a result that goes to device memory.
    const Array<Sum, Device> unread(context_, "spargo::resident::sum", 1);
    Kokkos::parallel_reduce(label,
                            Kokkos::Experimental::require(Policy(context_.space(), 0, n),
                                                          Kokkos::Experimental::WorkItemProperty::HintLightWeight),
                            ReduceAndConclude<T, Rule, Body>{{body}, value_.data()},
                            Kokkos::View<Sum, Device>(unread.data()));
  }

 private:
  Context<Device> context_;
  Array<T, Device> value_;
};

}  // namespace spargo::detail
