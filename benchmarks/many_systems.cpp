// Times eight right-hand sides at once against eight solves, and a batch of small systems against a loop over them and
// against the batched Krylov methods of Kokkos Kernels.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <KokkosBatched_CG.hpp>
#include <KokkosBatched_CrsMatrix.hpp>
#include <KokkosBatched_GMRES.hpp>
#include <KokkosBatched_Krylov_Handle.hpp>
#include <KokkosBatched_Spmv.hpp>
#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdio>
#include <limits>
#include <spargo/gallery/gallery.hpp>
#include <spargo/krylov/batched.hpp>
#include <spargo/krylov/bicgstab.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/krylov/multi_solver.hpp>
#include <spargo/multigrid/amg.hpp>
#include <spargo/multigrid/near_null_space.hpp>
#include <spargo/runtime/profile.hpp>
#include <string>
#include <support/host_matrix.hpp>
#include <type_traits>
#include <utility>
#include <vector>

#include "solve_timing.hpp"

namespace {

using Matrix = spargo::CrsMatrix<double>;
using Columns = spargo::MultiVector<double>;

struct Settings {
  int runs = 3;
  int loop_sample = 500;
  bool with_jacobi = false;
  bool with_profile = false;
};

/// The milliseconds of the fastest run of `work`, each after an untimed `reset`.
template <class Reset, class Work>
double fastest(int runs, const Reset& reset, const Work& work) {
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < runs; ++run) {
    reset();
    Kokkos::fence();
    const Kokkos::Timer timer;
    work();
    Kokkos::fence();
    best = std::min(best, 1e3 * timer.seconds());
  }
  return best;
}

template <class Result>
int most_iterations(const std::vector<Result>& results) {
  for (const Result& result : results) {
    if (!result.converged()) spargo::fail("a solve has failed: {}", to_string(result.reason));
  }
  return std::ranges::max(results, {}, &Result::iterations).iterations;
}

template <template <class, class> class Method, class Make>
void time_columns(const std::string& name, const Matrix& A, const Make& make, const Settings& settings) {
  const Columns B(A.row_layout(), 8, A.context());
  const Columns X(A.row_layout(), 8, A.context());
  for (int j = 0; j < B.count(); ++j) fill_random(B[j], j);
  const auto reset = [&] {
    for (const auto& x : X) fill(x, 0);
  };
  const double set_up = fastest(settings.runs, reset, make);
  const auto M = make();

  Method<Matrix, decltype(make())> single(A, M);
  std::vector<spargo::SolveResult> results;
  const double alone = fastest(settings.runs, reset, [&] {
    results.clear();
    for (int j = 0; j < B.count(); ++j) results.push_back(single.solve(B[j], X[j]));
  });
  const int iterations_alone = most_iterations(results);
  auto solver = spargo::multi_solver<Method>(A, M);
  const double together = fastest(settings.runs, reset, [&] { results = solver.solve(B, X); });
  fmt::print("{:16} {:7} {:10.1f} {:6} {:10.1f} {:6} {:10.1f} {:6.2f} {:12.2f}\n", name, M.name(), set_up,
             iterations_alone, alone, most_iterations(results), together, together / alone,
             (set_up + together) / (set_up + alone));

  if (!settings.with_profile) return;
  reset();
  spargo::Profile profile;
  results = solver.solve(B, X);
  fmt::print("{}\n", to_string(profile.report()));
}

void compare_columns(const std::string& name, const Settings& settings) {
  const std::size_t colon = name.find(':');
  if (colon == std::string::npos) spargo::fail("'{}' is not NAME:SIZE", name);
  const auto problem = spargo::gallery::make(name.substr(0, colon), std::stoi(name.substr(colon + 1)));
  const Matrix& A = problem.A;
  const Columns modes = problem.block_size > 1 ? spargo::rigid_body_modes(problem.coordinates) : Columns();
  const auto amg = [&] { return spargo::Amg(A, {.block_size = problem.block_size, .near_null_space = modes}); };
  const auto jacobi = [&] { return spargo::Jacobi(A); };
  if (summarize(A).traits.is_hermitian) {
    settings.with_jacobi ? time_columns<spargo::Cg>(name, A, jacobi, settings)
                         : time_columns<spargo::Cg>(name, A, amg, settings);
  } else {
    settings.with_jacobi ? time_columns<spargo::Bicgstab>(name, A, jacobi, settings)
                         : time_columns<spargo::Bicgstab>(name, A, amg, settings);
  }
}

using Batch = Kokkos::View<double**, Kokkos::LayoutRight>;
using Indices = Kokkos::View<int*>;
using TeamPolicy = Kokkos::TeamPolicy<>;
using Handle = KokkosBatched::KrylovHandle<Batch, Indices, Kokkos::View<double***, Kokkos::LayoutRight>>;

/// The batched CG or GMRES of Kokkos Kernels.
template <bool IsSymmetric>
struct TheirBatch {
  Indices offsets, columns;
  Batch values, b, x;
  Handle handle;

  KOKKOS_FUNCTION void operator()(const TeamPolicy::member_type& team) const {
    const Kokkos::pair<int, int> systems(handle.first_index(team.league_rank()), handle.last_index(team.league_rank()));
    const Batch own_b(b, systems, Kokkos::ALL);
    const Batch own_x(x, systems, Kokkos::ALL);
    const KokkosBatched::CrsMatrix<Batch, Indices> A(Batch(values, systems, Kokkos::ALL), offsets, columns);
    if constexpr (IsSymmetric) {
      KokkosBatched::TeamVectorCG<TeamPolicy::member_type>::invoke(team, A, own_b, own_x, handle);
    } else {
      KokkosBatched::TeamVectorGMRES<TeamPolicy::member_type>::invoke(team, A, own_b, own_x, handle);
    }
  }
};

/// The fastest of some team shapes.
template <bool IsSymmetric, class Reset>
double time_theirs(const Matrix& A, const Batch& values, const Batch& b, const Batch& x, int runs, const Reset& reset) {
  constexpr int basis = 50;
  const auto count = static_cast<int>(b.extent(0));
  const int n = A.local_rows();
  double best = std::numeric_limits<double>::infinity();
  for (const int per_team : {1, 4}) {
    Handle handle(count, per_team, IsSymmetric ? 10 * n : basis);
    handle.set_tolerance(1e-8);
    handle.set_compute_last_residual(false);
    if (!IsSymmetric) handle.Arnoldi_view = Handle::ArnoldiViewType("basis", count, basis, n + basis + 3);
    const TheirBatch<IsSymmetric> kernel{A.offsets().view(), A.indices().view(), values, b, x, handle};
    const std::vector<std::pair<int, int>> gpu_shapes = {{1, 32}, {4, 8}, {4, 32}, {32, 1}};
    for (const auto& [threads, lanes] :
         spargo::is_gpu<spargo::DefaultDevice> ? gpu_shapes : decltype(gpu_shapes){{1, 1}}) {
      TeamPolicy policy(handle.get_number_of_teams(), threads, lanes);
      policy.set_scratch_size(0, Kokkos::PerTeam(per_team * (4 * n + basis + 16) * sizeof(double)));
      best = std::min(best, fastest(runs, reset, [&] { Kokkos::parallel_for("theirs", policy, kernel); }));
    }
  }
  return best;
}

/// Five-point matrices with diagonals that differ, and a wind unless they are symmetric.
template <template <class, class> class Method>
void compare_batch(spargo::BatchMethod method, int count, int side, const Settings& settings) {
  constexpr bool is_symmetric = std::is_same_v<Method<Matrix, spargo::Identity>, spargo::Cg<Matrix>>;
  const int n = side * side;
  const test::HostMatrix<> stencil = test::laplacian_2d(side);
  const Matrix A = test::on_device(stencil, n, n);
  const Batch values("values", count, A.entries());
  const Batch b("b", count, n);
  const Batch x("x", count, n);
  const auto host = Kokkos::create_mirror_view(values);
  for (int s = 0; s < count; ++s) {
    for (int i = 0, k = 0; i < n; ++i) {
      for (const auto& [j, value] : stencil.rows[i])
        host(s, k++) = value + (j == i ? spargo::uniform(s, i) : is_symmetric ? 0 : j < i ? -0.5 : 0.5);
    }
  }
  Kokkos::deep_copy(values, host);
  fill_random(spargo::Vector<double>(b.size(), b.data()));
  const auto reset = [&] { Kokkos::deep_copy(x, 0); };

  std::vector<spargo::SystemResult> results;
  const auto time_batch = [&](spargo::BatchMethod with) {
    return fastest(settings.runs, reset,
                   [&] { results = solve_batch(A.pattern(), values, b, x, {.method = with, .largest_fallback = 0}); });
  };
  const double factored = time_batch(spargo::BatchMethod::lu);
  most_iterations(results);
  const double batched = time_batch(method);
  const int iterations = most_iterations(results);

  const double theirs = time_theirs<is_symmetric>(A, values, b, x, settings.runs, reset);
  most_iterations(solve_batch(A.pattern(), values, b, x, {.rtol = 2e-8, .max_iterations = 0, .largest_fallback = 0}));

  const int sample = std::min(count, settings.loop_sample);
  Method<Matrix, spargo::Jacobi<double>> solver(A, spargo::Jacobi(A));
  std::vector<spargo::SolveResult> looped;
  const auto solve_sample = [&] {
    for (int s = 0; s < sample; ++s) {
      solver.update({A.pattern(), {values.data() + s * values.stride(0), A.values().size()}});
      looped.push_back(
          solver.solve({n, b.data() + s * b.stride(0), A.context()}, {n, x.data() + s * x.stride(0), A.context()}));
    }
  };
  const double loop = fastest(1, reset, solve_sample) * count / sample;
  most_iterations(looped);
  fmt::print("{:9} {:10} {:10.2f} {:10.1f} {:9.1f} {:17.2f} {:10.1f}\n", words(method)[static_cast<int>(method)],
             iterations, batched, loop, loop / batched, theirs, factored);
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> cases = benchmark::gallery_cases();
  Settings settings;
  int systems = 10000;
  int side = 10;
  bool is_batch = false;
  CLI::App app("Times eight right-hand sides at once, or a batch of small systems, to 1e-8: the fastest of some runs.");
  app.add_option("cases", cases, "NAME:SIZE, from the gallery");
  app.add_option("--runs", settings.runs)->check(CLI::PositiveNumber);
  app.add_flag("--jacobi", settings.with_jacobi, "In place of multigrid");
  app.add_flag("--profile", settings.with_profile, "Also show where the eight columns spend their time");
  app.add_flag("--batch", is_batch, "Time a batch of small systems instead");
  app.add_option("--systems", systems, "In the batch")->check(CLI::PositiveNumber);
  app.add_option("--side", side, "The square root of their order")->check(CLI::Range(1, 16));
  app.add_option("--loop-sample", settings.loop_sample, "The loop solves this many systems; its time is scaled to all")
      ->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  const Kokkos::ScopeGuard kokkos;
  if (is_batch) {
    fmt::print("method    iterations   batch_ms    loop_ms  speed_up kokkos_kernels_ms      lu_ms\n");
    compare_batch<spargo::Cg>(spargo::BatchMethod::cg, systems, side, settings);
    compare_batch<spargo::Bicgstab>(spargo::BatchMethod::bicgstab, systems, side, settings);
  } else {
    fmt::print("case             with      setup_ms  steps   eight_ms  steps    once_ms  ratio   with_setup\n");
    for (const std::string& name : cases) compare_columns(name, settings);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
