// Compares the ways in which multigrid coarsens a solid, on an easy block, a slender beam and rubber.

#include <CLI/CLI.hpp>
#include <exception>
#include <spargo/gallery/beam.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/amg.hpp>
#include <spargo/multigrid/near_null_space.hpp>
#include <string_view>

#include "timing.hpp"

namespace {

using spargo::SystemCoarsening;
using Problem = spargo::gallery::Problem<>;

struct Way {
  std::string_view name;
  SystemCoarsening coarsening;
  bool has_coordinates;
};

constexpr Way ways[] = {{"rigid-body modes", SystemCoarsening::nodes, true},
                        {"translations", SystemCoarsening::nodes, false},
                        {"components alone", SystemCoarsening::components, false}};

struct Run {
  spargo::SolveResult result;
  double complexity = 0;

  [[nodiscard]] double seconds() const { return result.setup_seconds + result.solve_seconds; }
};

/// A fresh solver from a zero guess. The analysis of the matrix and the making of the modes count as set-up.
Run run(const Problem& problem, const Way& way, const spargo::KrylovOptions& krylov) {
  const spargo::Context<> context = problem.A.context().pooled();
  const spargo::Vector<double> x(problem.A.row_layout(), context);
  context.fence();
  const Kokkos::Timer timer;
  const auto summary = summarize(problem.A);
  spargo::AmgOptions<double> options{.block_size = 3, .system_coarsening = way.coarsening};
  if (way.has_coordinates)
    options.near_null_space =
        rigid_body_modes(spargo::Vector<double>(x.layout(), problem.coordinates.values(), context));
  const spargo::Amg amg(problem.A, options, summary);
  context.fence();
  const double setup_seconds = timer.seconds();
  spargo::SolveResult result = spargo::Cg(problem.A, amg, krylov).solve(problem.b, x, summary);
  result.setup_seconds = setup_seconds;
  return {result, operator_complexity(amg.levels())};
}

void compare(std::string_view name, const Problem& problem, double rtol, int repeats) {
  fmt::print("\n{}: {} rows, rtol {:.0e}\n", name, problem.A.rows(), rtol);
  for (const Way& way : ways) {
    const spargo::KrylovOptions krylov{.rtol = rtol, .max_iterations = 1000};
    Run best = run(problem, way, krylov);
    for (int repeat = 0; repeat < repeats && best.result.converged(); ++repeat) {
      const Run next = run(problem, way, krylov);
      if (next.seconds() < best.seconds()) best = next;
    }
    fmt::print("  {:18}{:10.1f}{:10.1f}{:10.1f}{:12}{:12.2f}  {}\n", way.name, 1e3 * best.result.setup_seconds,
               1e3 * best.result.solve_seconds, 1e3 * best.seconds(), best.result.iterations, best.complexity,
               to_string(best.result.reason));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  constexpr bool is_gpu = spargo::is_gpu<spargo::DefaultDevice>;
  int size = is_gpu ? 80 : 40;
  int rubber_size = is_gpu ? 40 : 20;
  int beam_width = is_gpu ? 8 : 3;
  int repeats = 2;
  CLI::App app("Times CG with each way of coarsening a solid.");
  app.option_defaults()->always_capture_default();
  app.add_option("--size", size, "The nodes along each edge of the block")->check(CLI::Range(1, 1000));
  app.add_option("--rubber-size", rubber_size, "The same for the nearly incompressible blocks")
      ->check(CLI::Range(1, 1000));
  app.add_option("--beam-width", beam_width, "The elements across the beam, which is 100 times as long")
      ->check(CLI::Range(1, 1000));
  app.add_option("--repeats", repeats, "The runs after the first; the fastest is shown")->check(CLI::Range(1, 1000));
  CLI11_PARSE(app, argc, argv);

  namespace gallery = spargo::gallery;
  fmt::print("{:20}{:>10}{:>10}{:>10}{:>12}{:>12}\n", "", "set-up ms", "solve ms", "total ms", "iterations",
             "complexity");
  compare("block", gallery::elasticity(size), 1e-8, repeats);
  // The tip of the beam moves so far that the rounding errors of A x alone exceed 1e-8 of b.
  compare("beam", gallery::beam(100 * beam_width, beam_width), 1e-5, repeats);
  for (const double ratio : {0.49, 0.499})
    compare(fmt::format("Poisson's ratio {}", ratio), gallery::elasticity(rubber_size, {ratio}), 1e-8, repeats);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
