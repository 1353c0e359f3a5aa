// Times matrix-free p-multigrid beside algebraic multigrid on the assembled matrix, for Q2 and Q3 elements.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <spargo/krylov/cg.hpp>
#include <vector>

#include "../examples/high_order/manufactured.hpp"
#include "../examples/high_order/preconditioner.hpp"
#include "solve_timing.hpp"
#include "timing.hpp"

namespace {

void print(std::string_view method, const benchmark::SolveTime& time, double product_seconds) {
  fmt::print("  {:<14}{:>11}{:>11.2f}{:>11.2f}{:>12.2f}{:>12.3f}\n", method, time.iterations, 1e3 * time.setup,
             1e3 * time.solve, 1e9 * time.total() / static_cast<double>(time.x.size()), 1e3 * product_seconds);
}

template <int Degree>
void compare(int size, int runs) {
  using Laplace = high_order::Laplace<Degree, double>;
  const spargo::Context<> context;
  const high_order::Mesh mesh(size, {});
  const Laplace A(mesh, {}, context);
  const spargo::Vector<double> b = load_vector(A.space());
  const spargo::Vector<double> y(b.layout(), context);
  fmt::print("Q{} on {}^3 elements: {} unknowns\n", Degree, size, b.size());

  const benchmark::SolveTime free = benchmark::time_solve(b, runs, [&] {
    return spargo::Cg(Laplace(mesh, {}, context), high_order::p_multigrid<Degree>(mesh, {}, context));
  });
  print("matrix-free", free, benchmark::seconds(context, [&] { A.apply(b, y); }));

  const spargo::CrsMatrix<double> matrix = A.matrix();
  context.pool()->trim();
  const benchmark::SolveTime stored =
      benchmark::time_solve(b, runs, [&] { return spargo::Cg(matrix, spargo::Amg(matrix)); });
  print("assembled", stored, benchmark::seconds(context, [&] { matrix.apply(b, y); }));

  combine(1, free.x, -1, stored.x, y);
  if (!(norm(y) < 1e-6 * norm(stored.x))) spargo::fail("the two solutions differ by {:.1e}", norm(y) / norm(stored.x));
  fmt::print("  matrix-free is {:.1f} times as fast\n", stored.total() / free.total());
}

}  // namespace

int main(int argc, char** argv) try {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  std::vector<int> degrees = {2, 3};
  int size = spargo::is_gpu<spargo::DefaultDevice> ? 48 : 12;
  int runs = 3;
  CLI::App app("Times set-up and CG to 1e-8 on a deformed hexahedral mesh, on one process.");
  app.add_option("degrees", degrees, "Of the elements")->check(CLI::Range(2, 3));
  app.add_option("--size", size, "The elements along an edge")->check(CLI::Range(2, 80));
  app.add_option("--runs", runs, "The fastest counts")->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  fmt::print("The matrix-free set-up includes its index lists and geometry; the other leaves out the assembly.\n");
  fmt::print("  {:<14}{:>11}{:>11}{:>11}{:>12}{:>12}\n", "method", "iterations", "set-up ms", "solve ms", "ns/unknown",
             "product ms");
  for (const int degree : degrees) degree == 2 ? compare<2>(size, runs) : compare<3>(size, runs);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
