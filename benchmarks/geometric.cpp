// Times geometric multigrid beside smoothed aggregation on the seven-point Poisson problem.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <spargo/gallery/finite_volumes.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/geometric.hpp>
#include <vector>

#include "solve_timing.hpp"

namespace {

using Matrix = spargo::CrsMatrix<double>;
using Grid = spargo::StructuredGrid<>;

/// Finite volumes on any grid of the hierarchy. On the finest that is the gallery's matrix.
Matrix discretize(const Grid& grid) {
  const spargo::Context<> context = grid.context().pooled();
  const spargo::GridMap map = grid.map();
  const spargo::Array<int> offsets(context, "offsets", grid.layout().local_size() + 1);
  int* offset = offsets.data();
  for_each_point(
      grid, "count", KOKKOS_LAMBDA(int i, int j, int k) {
        const spargo::GridPoint at{i, j, k};
        int length = 1;
        for (int a = 0; a < 3; ++a) length += int{at[a] > 0} + int{at[a] + 1 < map.points[a]};
        offset[map.owned.number(i, j, k)] = length;
      });
  const std::int64_t entries = lengths_to_offsets(context, offsets).total;
  const spargo::Array<int> columns(context, "columns", entries);
  const spargo::Array<double> values(context, "values", entries);
  int* column = columns.data();
  double* value = values.data();
  for_each_point(
      grid, "discretize", KOKKOS_LAMBDA(int i, int j, int k) {
        const spargo::GridPoint at{i, j, k};
        double width[3] = {};
        for (int a = 0; a < 3; ++a) width[a] = 0.5 * (map.position(a, at[a] + 1) - map.position(a, at[a] - 1));
        const int first = offset[map.owned.number(i, j, k)];
        double diagonal = 0;
        for (int side = 0, e = first + 1; side < 6; ++side) {
          const int a = side / 2;
          spargo::GridPoint next = at;
          next[a] += 2 * (side % 2) - 1;
          const double flow =
              width[(a + 1) % 3] * width[(a + 2) % 3] / Kokkos::abs(map.position(a, next[a]) - map.position(a, at[a]));
          diagonal += flow;
          if (!map.owned.contains(next[0], next[1], next[2])) continue;
          column[e] = map.owned.number(next[0], next[1], next[2]);
          value[e++] = -flow;
        }
        column[first] = map.owned.number(i, j, k);
        value[first] = diagonal;
      });
  return {grid.layout(), grid.layout(), offsets, columns, values, context};
}

template <class Make>
void report(std::string_view method, const spargo::gallery::Problem<>& problem, int runs, const Make& make) {
  const benchmark::SolveTime best =
      benchmark::time_solve(problem.b, runs, [&] { return spargo::Cg(problem.A, make()); });
  fmt::print("  {:<16}{:>11}{:>11.2f}{:>11.2f}{:>11.2f}\n", method, best.iterations, 1e3 * best.setup, 1e3 * best.solve,
             1e3 * best.total());
}

}  // namespace

int main(int argc, char** argv) try {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  std::vector<int> sizes = {32, 64, 100};
  if (spargo::is_gpu<spargo::DefaultDevice>) sizes.insert(sizes.end(), {128, 256});
  int degree = spargo::RediscretizationOptions().smoother_degree;
  int runs = 3;
  CLI::App app("Times set-up and CG to 1e-8 on the seven-point Poisson problem, on one process.");
  app.add_option("sizes", sizes, "The points along each axis")->check(CLI::Range(2, 600));
  app.add_option("--degree", degree, "Of the geometric smoothers")->check(CLI::Range(1, 8));
  app.add_option("--runs", runs, "The fastest counts")->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  fmt::print("  {:<16}{:>11}{:>11}{:>11}{:>11}\n", "method", "iterations", "set-up ms", "solve ms", "total ms");
  for (const int n : sizes) {
    const spargo::Context<> context;
    const auto problem = spargo::gallery::poisson(n, {}, context);
    const Matrix& A = problem.A;
    const Grid grid({n, n, n}, {}, {}, context);
    fmt::print("poisson {}\n", n);
    report("Galerkin", problem, runs, [&] { return geometric_multigrid(grid, A, {.smoother_degree = degree}); });
    report("rediscretised", problem, runs,
           [&] { return rediscretized_multigrid(grid, A, discretize, {.smoother_degree = degree}); });
    report("aggregation", problem, runs, [&] { return spargo::Amg(A); });
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
