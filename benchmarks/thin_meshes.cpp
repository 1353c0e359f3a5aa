// Times multigrid on the icesheet problem, with aggregation alone and with semicoarsening at several rates.

#include <CLI/CLI.hpp>
#include <spargo/gallery/hexahedra.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/amg.hpp>
#include <string>
#include <vector>

namespace {

using Options = spargo::AmgOptions<double>;

/// Prints the fastest of some runs of set-up and solve.
void report(const spargo::gallery::Problem<>& problem, const std::string& name, const Options& options, int runs) {
  const spargo::Context<>& context = problem.A.context();
  const spargo::Vector<double> x(problem.A.row_layout(), context);
  const auto total = [](const spargo::SolveResult& result) { return result.setup_seconds + result.solve_seconds; };
  spargo::SolveResult best;
  for (int run = 0; run < runs; ++run) {
    fill(x, 0);
    context.fence();
    const Kokkos::Timer timer;
    const auto summary = summarize(problem.A);
    const spargo::Amg amg(problem.A, options, summary);
    spargo::SolveResult result = spargo::Cg(problem.A, amg, {.max_iterations = 200}).solve(problem.b, x, summary);
    result.setup_seconds = timer.seconds() - result.solve_seconds;
    if (run == 0 || total(result) < total(best)) best = result;
  }
  fmt::print("  {:<20}{:>11}{:>11.1f}{:>11.1f}{:>11.1f}  {}\n", name, best.iterations, 1e3 * best.setup_seconds,
             1e3 * best.solve_seconds, 1e3 * total(best), best.converged() ? "" : best.message());
}

}  // namespace

int main(int argc, char** argv) try {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  std::vector<int> sizes = {spargo::is_gpu<spargo::DefaultDevice> ? 400 : 160};
  std::vector<double> thicknesses = {1, 0.1};
  std::vector<int> rates;
  int runs = 3;
  CLI::App app("Times CG with multigrid on the icesheet problem, to a relative residual of 1e-8.");
  app.add_option("sizes", sizes, "The columns along each edge")->capture_default_str();
  app.add_option("--thickness", thicknesses, "Factors on the thickness of the layers")->capture_default_str();
  app.add_option("--rates", rates, "Fixed layer rates to compare with the default");
  app.add_option("--runs", runs, "The runs of which the fastest counts")->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  for (const int size : sizes) {
    for (const double thickness : thicknesses) {
      const auto problem = spargo::gallery::icesheet(size, {.thickness_scale = thickness});
      fmt::print("icesheet {}, thickness {}: {} rows\n  {:<20}{:>11}{:>11}{:>11}{:>11}\n", size, thickness,
                 problem.A.rows(), "", "iterations", "set-up ms", "solve ms", "total ms");
      report(problem, "default", {}, runs);
      report(problem, "columns given",
             {.columns = spargo::regular_columns(problem.A.row_layout(), spargo::gallery::icesheet_column)}, runs);
      report(problem, "one sweep", {.smoother_degree = 1}, runs);
      for (const int rate : rates) report(problem, fmt::format("rate {}", rate), {.layer_rate = rate}, runs);
      report(problem, "aggregation alone", {.semicoarsening = false}, runs);
    }
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
