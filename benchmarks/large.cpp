// Solves one system with more than 2^31 entries, and checks the answer without the library's matrix or kernels.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdint>
#include <spargo/core/hash.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/amg.hpp>
#include <spargo/precond/jacobi.hpp>

#include "solve_timing.hpp"

namespace {

using Matrix = spargo::CrsMatrix<double, spargo::DefaultDevice, int, std::int64_t>;
using Vector = spargo::Vector<double>;

/// The 27-point Laplacian on size^3 nodes.
struct Stencil {
  int size;

  /// Calls `visit(column, value)` for the entries of a row, in ascending order.
  template <class Visit>
  KOKKOS_FUNCTION void for_each_entry(int row, const Visit& visit) const {
    for (int step = 0; step < 27; ++step) {
      const int i = row % size + step % 3 - 1;
      const int j = row / size % size + step / 3 % 3 - 1;
      const int k = row / size / size + step / 9 - 1;
      if (is_inside(i) && is_inside(j) && is_inside(k)) visit((k * size + j) * size + i, step == 13 ? 26.0 : -1.0);
    }
  }
  [[nodiscard]] KOKKOS_FUNCTION bool is_inside(int i) const { return i >= 0 && i < size; }
};

Matrix build_matrix(const spargo::Context<>& context, Stencil stencil) {
  const int n = stencil.size * stencil.size * stencil.size;
  const spargo::Array<std::int64_t> offsets(context, "offsets", n + 1);
  std::int64_t* offset = offsets.data();
  spargo::for_each(
      context, "count", n, KOKKOS_LAMBDA(int row) {
        int length = 0;
        stencil.for_each_entry(row, [&](int /*column*/, double /*value*/) { ++length; });
        offset[row] = length;
      });
  const std::int64_t entries = spargo::lengths_to_offsets(context, offsets).total;
  const spargo::Array<int> columns(context, "columns", entries);
  const spargo::Array<double> values(context, "values", entries);
  int* column = columns.data();
  double* value = values.data();
  spargo::for_each(
      context, "fill", n, KOKKOS_LAMBDA(int row) {
        std::int64_t place = offset[row];
        stencil.for_each_entry(row, [&](int j, double entry) {
          column[place] = j;
          value[place++] = entry;
        });
      });
  return {n, n, offsets, columns, values, context};
}

Vector random_vector(const Matrix& A) {
  const Vector b(A.row_layout(), A.context());
  double* bs = b.data();
  spargo::for_each(
      A.context(), "random", b.local_size(), KOKKOS_LAMBDA(int row) { bs[row] = spargo::uniform(0, row); });
  return b;
}

/// norm(b - A x) / norm(b), from the stencil.
double relative_residual(Stencil stencil, const Vector& b, const Vector& x) {
  const double* bs = b.data();
  const double* xs = x.data();
  double r_squares = 0;
  double b_squares = 0;
  Kokkos::parallel_reduce(
      "check", b.local_size(),
      KOKKOS_LAMBDA(int row, double& r_sum, double& b_sum) {
        double r = bs[row];
        stencil.for_each_entry(row, [&](int column, double value) { r -= value * xs[column]; });
        r_sum += r * r;
        b_sum += bs[row] * bs[row];
      },
      r_squares, b_squares);
  return std::sqrt(r_squares / b_squares);
}

}  // namespace

int main(int argc, char** argv) try {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  Stencil stencil{spargo::is_gpu<spargo::DefaultDevice> ? 432 : 32};
  bool uses_jacobi = false;
  CLI::App app("Solves a 27-point Laplacian with 64-bit offsets by CG to 1e-8, on one process.");
  app.add_option("--size", stencil.size, "The nodes along an edge; from 431 there are over 2^31 entries")
      ->check(CLI::Range(2, 1280));
  app.add_flag("--jacobi", uses_jacobi, "Precondition by the diagonal, which needs less memory than multigrid");
  CLI11_PARSE(app, argc, argv);

  const spargo::Context<> context;
  const Matrix A = build_matrix(context, stencil);
  fmt::print("{} rows, {} entries ({:.4g} times 2^31), {:.3g} GB\n", A.rows(), A.entries(),
             0x1p-31 * static_cast<double>(A.entries()), 1e-9 * static_cast<double>(A.local_bytes()));

  const Vector b = random_vector(A);
  const benchmark::SolveTime time = uses_jacobi
                                        ? benchmark::time_solve(b, 1, [&] { return spargo::Cg(A, spargo::Jacobi(A)); })
                                        : benchmark::time_solve(b, 1, [&] { return spargo::Cg(A, spargo::Amg(A)); });
  const double residual = relative_residual(stencil, b, time.x);
  fmt::print("CG with {}: {} iterations, set-up {:.2f} s, solve {:.2f} s, work space {:.3g} GB, residual {:.2e}\n",
             uses_jacobi ? "Jacobi" : "AMG", time.iterations, time.setup, time.solve,
             1e-9 * static_cast<double>(context.pool()->bytes_held()), residual);
  if (!(residual <= 1e-8)) spargo::fail("the residual is above the tolerance");
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
