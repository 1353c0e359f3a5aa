#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <spargo/krylov/batched_methods.hpp>
#include <spargo/krylov/options.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace spargo {

/// How the systems of a batch are solved.
enum class BatchMethod {
  bicgstab,  ///< with Jacobi, for any matrices
  cg,        ///< with Jacobi, for definite Hermitian ones
  lu,        ///< by dense factors with pivoting
};
/// Their names as text.
constexpr auto words(BatchMethod /*type*/) { return std::array{"bicgstab", "cg", "lu"}; }

/// The options of `solve_batch`.
struct BatchOptions {
  BatchMethod method = BatchMethod::bicgstab;  ///< the same for all systems
  std::optional<double> rtol{};                ///< of norm(b); 1e-8, or 1e-4 in single precision
  double atol = 0;                             ///< a residual norm that is small enough whatever b is
  std::optional<int> max_iterations{};         ///< by default 100 more than four times the order
  int largest_fallback = 256;                  ///< up to this order, systems on which the method fails are left to LU

  /// Lists the fields for options as text.
  template <class List>
  void fields(List& list) {
    list("method", method, "How each system is solved");
    list("rtol", rtol, "The residual to reach, over norm(b); 1e-8, or 1e-4 in single precision");
    list("atol", atol, "A residual norm that is small enough whatever b is");
    list("max-iterations", max_iterations, "Of the Krylov method; 100 more than four times the order");
    list("largest-fallback", largest_fallback, "Up to this order, systems on which the method fails are left to LU");
  }
};

/// A two-dimensional view that kernels on `Device` can reach, with a row for each system and any layout.
template <class View, class Scalar, class Device>
concept BatchOf = Kokkos::is_view_v<View> &&(View::rank() == 2) &&
                  ViewOf<decltype(Kokkos::subview(std::declval<View>(), 0, Kokkos::ALL)), Scalar, Device>;

namespace detail {

template <class T>
struct BatchLists {
  T* data;
  std::int64_t system_stride, stride;

  template <class View>
  explicit BatchLists(const View& view) : data(view.data()), system_stride(view.stride(0)), stride(view.stride(1)) {}

  KOKKOS_FORCEINLINE_FUNCTION StridedList<T> operator[](int system) const {
    return {data + system * system_stride, stride};
  }
};

template <class Scalar, class Index, class Offset>
struct Batch {
  int n;
  std::int64_t entries;
  const Offset* offsets;
  const Index* columns;
  BatchLists<const Scalar> values, b;
  BatchLists<Scalar> x;
  double rtol, atol;
  int max_iterations;
  SystemResult* results;
};

/// A team takes a whole system into its work space, which is scratch memory unless there is a `spill`.
template <class Method, class Scalar, class Device, class Index, class Offset>
struct SolveSystems {
  Batch<Scalar, Index, Offset> batch;
  const int* systems;  ///< null for all
  int count;
  int teams;
  Scalar* spill;
  std::int64_t work_size;

  KOKKOS_FUNCTION void operator()(const Team<Device>& team, int index) const {
    Scalar* values = spill != nullptr ? spill + index * work_size : reinterpret_cast<Scalar*>(team.scratch);
    for (std::int64_t k = index; k < count; k += teams) {
      const int s = systems != nullptr ? systems[k] : static_cast<int>(k);
      for (std::int64_t e = team.rank(); e < batch.entries; e += team.size()) values[e] = batch.values[s][e];
      team.barrier();
      SmallSystem<Scalar, Device, Index, Offset> system{
          team, batch.n, {batch.offsets, batch.columns, values}, values + batch.entries};
      system.max_iterations = batch.max_iterations;
      system.scan_rows();
      SystemResult result =
          SmallSolve<decltype(system)>(system, batch.b[s], batch.x[s]).template run<Method>(batch.rtol, batch.atol);
      result.is_factored = std::is_same_v<Method, SmallLu>;
      if (team.rank() == 0) {
        if (systems != nullptr) result.iterations = batch.results[s].iterations;
        batch.results[s] = result;
      }
      team.barrier();
    }
  }
};

template <class Method, class Device, class Scalar, class Index, class Offset>
void solve_systems(const Context<Device>& context, const Batch<Scalar, Index, Offset>& batch, int count,
                   const int* systems = nullptr) {
  constexpr std::int64_t most_spill_bytes = 256 << 20;
  const std::int64_t size = batch.entries + Method::work_size(batch.n) +
                            SmallSystem<Scalar, Device, Index, Offset>::own_vectors * std::int64_t{batch.n};
  const std::size_t bytes = size * sizeof(Scalar);
  const bool fits = bytes <= team_scratch_limit;
  const int teams =
      fits ? count
           : std::min<int>(count, std::clamp<std::int64_t>(most_spill_bytes / bytes, 1, context.space().concurrency()));
  const Array<Scalar, Device> spill(context.pooled(), "spargo::batch::spill", fits ? 0 : teams * size);
  const int threads = std::clamp<int>(std::bit_ceil(static_cast<unsigned>(batch.n)) / 4, 32, 128);
  for_each_team(context, Method::label, {teams, threads, fits ? bytes : 0},
                SolveSystems<Method, Scalar, Device, Index, Offset>{batch, systems, count, teams, spill.data(), size});
}

template <class View>
void require_extents(const View& view, std::size_t systems, std::int64_t length, const char* what) {
  if (view.extent(0) != systems || std::cmp_not_equal(view.extent(1), length))
    fail("solve_batch: {} is {} by {}, but must be {} by {}", what, view.extent(0), view.extent(1), systems, length);
}

}  // namespace detail

/// Solves many small systems with one pattern, each in one team, from the x that is given. `values(s, k)` is entry k of
/// the pattern in system s, and `b(s, i)` and `x(s, i)` its row i. Returns a result for each system, under the stopping
/// rule of the other solvers. A system that fails harms no other, and its x is no worse than before.
template <class Device, class Index, class Offset, class X, class Scalar = typename X::value_type,
          BatchOf<Scalar, Device> Values, BatchOf<Scalar, Device> B>
requires ScalarType<Scalar> && BatchOf<X, Scalar, Device>
[[nodiscard]] std::vector<SystemResult> solve_batch(const Pattern<Device, Index, Offset>& pattern, const Values& values,
                                                    const B& b, const X& x, const BatchOptions& options = {}) {
  const Region region("spargo::batch::solve");
  const int n = pattern.local_rows();
  const int most_iterations = static_cast<int>(std::min<std::int64_t>(100 + 4 * std::int64_t{n}, 1 << 30));
  const KrylovOptions rule{
      .rtol = options.rtol, .atol = options.atol, .max_iterations = options.max_iterations.value_or(most_iterations)};
  rule.check();
  if (!pattern.rows.communicator().is_serial())
    fail("solve_batch: the pattern must be on one process. Give each rank a batch of its own");
  if (pattern.columns.size() != n)
    fail("solve_batch: the pattern is {} by {}, but must be square", n, pattern.columns.size());
  if (!std::in_range<int>(x.extent(0))) fail("solve_batch: {} systems are too many for one call", x.extent(0));
  detail::require_extents(x, x.extent(0), n, "x");
  detail::require_extents(b, x.extent(0), n, "b");
  detail::require_extents(values, x.extent(0), pattern.entries(), "values");
  if (x.size() > 0 && x.data() == b.data()) fail("solve_batch: b and x must be different views");
  if (options.method == BatchMethod::lu && n > detail::SmallLu::largest_order)
    fail("solve_batch: order {} is too large for dense factors. Use a Krylov method, or spargo::Direct", n);

  const Context<Device> context = pattern.context.pooled();
  const auto count = static_cast<int>(x.extent(0));
  const Array<SystemResult, Device> on_device(context, "spargo::batch::results", count);
  using Input = detail::BatchLists<const Scalar>;
  detail::Batch<Scalar, Index, Offset> batch{n,
                                             pattern.entries(),
                                             pattern.offsets.data(),
                                             pattern.indices.data(),
                                             Input(values),
                                             Input(b),
                                             detail::BatchLists<Scalar>(x),
                                             rule.tolerance<Scalar>(),
                                             rule.atol,
                                             rule.max_iterations,
                                             on_device.data()};
  if (options.method == BatchMethod::cg) detail::solve_systems<detail::SmallCg>(context, batch, count);
  if (options.method == BatchMethod::bicgstab) detail::solve_systems<detail::SmallBicgstab>(context, batch, count);
  batch.max_iterations = 1;  // which factors never use up
  if (options.method == BatchMethod::lu) detail::solve_systems<detail::SmallLu>(context, batch, count);
  std::vector<SystemResult> results = to_host(context, on_device);
  if (options.method == BatchMethod::lu || n > std::min(options.largest_fallback, detail::SmallLu::largest_order))
    return results;

  std::vector<int> failed;
  for (int s = 0; s < count; ++s) {
    if (!results[s].converged() && std::isfinite(results[s].residual_norm)) failed.push_back(s);
  }
  if (failed.empty()) return results;
  const auto systems = to_device(context, "spargo::batch::failed", failed);
  detail::solve_systems<detail::SmallLu>(context, batch, static_cast<int>(failed.size()), systems.data());
  return to_host(context, on_device);
}

}  // namespace spargo
