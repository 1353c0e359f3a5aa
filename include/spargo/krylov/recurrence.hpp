#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cmath>
#include <concepts>
#include <spargo/core/resident.hpp>
#include <spargo/krylov/operator.hpp>
#include <spargo/krylov/progress.hpp>

namespace spargo::detail {

/// Chooses how many steps the host enqueues before it waits to see the residual. Each step past convergence would
/// still cost a product and a preconditioner, so it stops short of where the rate so far would end the solve.
class Lookahead {
 public:
  /// `longest` is the most steps between two looks; if `is_fixed`, also the fewest.
  Lookahead(int longest, bool is_fixed) : longest_(longest), is_fixed_(is_fixed), next_look_(is_fixed ? longest : 1) {}

  /// The bound that keeps the work of steps on so many rows to about a millisecond of a GPU.
  static int longest_for(GlobalIndex rows) {
    return static_cast<int>(std::clamp<GlobalIndex>((8 << 20) / rows, 1, 32));
  }

  /// Counts a step, and says whether to look now.
  bool is_due() { return ++steps_ >= next_look_; }

  /// Takes what the host saw.
  void plan(const Tally& seen) {
    const double fall = -std::log(seen.norm);
    const double rate = std::max(fall / static_cast<double>(steps_), (fall - last_fall_) / last_batch_);
    const double expected = rate > 0 ? std::log(seen.norm / seen.target) / rate : longest_;
    const double batch = std::min({2 * expected / 3, 2 * static_cast<double>(steps_), 1.0 * longest_,
                                   1.0 * seen.max_iterations - seen.iterations});
    last_fall_ = fall;
    last_batch_ = is_fixed_ ? longest_ : static_cast<int>(std::max(1.0, batch));
    next_look_ = steps_ + last_batch_;
  }

 private:
  int longest_;
  bool is_fixed_;
  GlobalIndex next_look_;
  GlobalIndex steps_ = 0;
  int last_batch_ = 1;
  double last_fall_ = 0;
};

/// Calls a pass with the scalars, unless the run is over. Only a device can find that out before the host does.
template <class Store, class Pass>
struct GuardedPass {
  using Sum = typename Pass::Sum;
  typename Store::Handle scalars;
  Pass pass;

  template <class... Product>
  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(int i, Product... product) const {
    if (Store::is_remote && (*scalars).is_over) return Sum{};
    return pass(*scalars, i, product...);
  }

  template <class Scalars>
  KOKKOS_FUNCTION static void conclude(Scalars& changed, const Sum& sum) {
    if (!changed.is_over) Pass::conclude(changed, sum);
  }
};

/// Stores a row of a product, and runs a pass on it while it is at hand.
template <class Scalar, class Guarded>
struct ProductThenPass {
  Scalar* y;
  Guarded guarded;

  KOKKOS_FORCEINLINE_FUNCTION void look_ahead(int i) const { announce_row(guarded.pass, i); }
  KOKKOS_FORCEINLINE_FUNCTION typename Guarded::Sum operator()(int i, Scalar product) const {
    const auto terms = guarded(i, product);
    y[i] = product;
    return terms;
  }
};

/// Runs such a pass on a product that has been stored.
template <class Scalar, class Pass>
struct PassAfterProduct : Pass {
  const Scalar* y;

  template <class Scalars>
  KOKKOS_FORCEINLINE_FUNCTION typename Pass::Sum operator()(const Scalars& scalars, int i) const {
    return Pass::operator()(scalars, i, y[i]);
  }
};

/// Runs the passes of a method whose `Scalars` stay where the kernels run. On one GPU the host then enqueues
/// iterations without waiting for their sums. Once the run is over, passes change nothing.
///
/// A pass is called with the scalars and a row. It has a type `Sum` for what it returns, `static conclude(scalars,
/// sum)` unless that is `Nothing`, and for the profile the number of vectors that it reads and writes, `streams`.
template <std::derived_from<Tally> Scalars, class Scalar, class Device>
class Recurrence {
 public:
  using V = Vector<Scalar, Device>;
  using Store = Resident<Scalars, Device>;

  /// `rows` is any vector of the method.
  Recurrence(const V& rows, Progress<Scalar>& progress, const Scalars& first)
      : rows_(rows), progress_(progress), scalars_(rows.context(), first), lookahead_(lookahead()) {}

  template <class Pass>
  void run(const char* name, const Pass& pass) {
    using Guarded = GuardedPass<Store, Pass>;
    using Sum = typename Pass::Sum;
    if (is_known_over()) return;
    const Traffic label(name, rows_.local_size(), Pass::streams * sizeof(Scalar));
    const Guarded guarded{scalars_.handle(), pass};
    if constexpr (std::same_as<Sum, Nothing>) {
      for_each(rows_.context(), label, rows_.local_size(), guarded);
    } else if (rows_.communicator().is_serial()) {
      count_reduction();
      scalars_.template reduce_and_conclude<Guarded>(label, rows_.local_size(), guarded);
    } else {
      scalars_.template conclude<Guarded>(sum_over_rows<Sum>(rows_, label, guarded));
    }
  }

  /// y = A x, with a pass that is also given the row of y, and leaves x alone.
  template <Operator Op, class Pass>
  void multiply(const char* name, const Op& A, const V& x, const V& y, const Pass& pass) {
    using Guarded = GuardedPass<Store, Pass>;
    if (is_known_over()) return;
    if constexpr (RowMatrix<Op>) {
      // A product hands its sum to the host. From about this size on, that wait costs less than a second kernel.
      if (!can_run_ahead() || rows_.size() > (3 << 20)) {
        const auto sum = A.template multiply_rows<typename Pass::Sum>(
            Traffic(name, y.local_size(), Pass::streams * sizeof(Scalar)), x,
            ProductThenPass<Scalar, Guarded>{y.data(), {scalars_.handle(), pass}});
        return scalars_.template conclude<Guarded>(y.communicator().sum(sum));
      }
    }
    A.apply(x, y);
    run(name, PassAfterProduct<Scalar, Pass>{pass, y.data()});
  }

  /// Ends a step, which has one product. False once the host has seen that the run is over.
  bool goes_on() {
    if (!lookahead_.is_due()) return true;
    seen_ = scalars_.read();
    progress_.follow(seen_);
    if (!progress_.is_over) lookahead_.plan(seen_);
    return !progress_.is_over;
  }

  /// The scalars as the host last saw them.
  [[nodiscard]] const Scalars& seen() const { return seen_; }

 private:
  [[nodiscard]] bool can_run_ahead() const { return Store::is_remote && rows_.communicator().is_serial(); }
  [[nodiscard]] bool is_known_over() const { return !Store::is_remote && scalars_.read().is_over; }

  [[nodiscard]] Lookahead lookahead() const {
    const KrylovOptions& options = progress_.options();
    if (options.monitor) return {1, true};
    if (options.check_interval) return {std::min(*options.check_interval, options.max_iterations), true};
    return {can_run_ahead() ? Lookahead::longest_for(rows_.size()) : 1, false};
  }

  V rows_;
  Progress<Scalar>& progress_;
  Store scalars_;
  Lookahead lookahead_;
  Scalars seen_{};
};

}  // namespace spargo::detail
