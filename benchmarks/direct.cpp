// Times refactorisation and solves on a 2D block system, beside cuSOLVER on a GPU and Eigen on a CPU.
// All get the unknowns in the same nested dissection order.

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"  // GCC 12 is wrong about Eigen's use of AVX-512
#endif

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <spargo/direct/direct.hpp>
#include <string>
#include <support/host_matrix.hpp>
#include <vector>

#include "timing.hpp"

#ifdef SPARGO_HAS_CUSPARSE
#include "cusolver_refactor.hpp"
#elif defined(SPARGO_HAS_Eigen3)
#include <Eigen/SparseLU>
#endif

namespace {

using Matrix = spargo::CrsMatrix<double>;
using Vector = spargo::Vector<double>;

/// The five-point stencil with full random blocks, whose diagonal is just large enough to need no pivoting.
/// Unknown k has the number `place[k]`.
Matrix block_system(int side, int block, const std::vector<int>& place) {
  test::HostMatrix<> A(side * side * block);
  for (int row = 0; row < A.size(); ++row) {
    const int node = row / block;
    const auto couple = [&](int other) {
      for (int column = other * block; column < (other + 1) * block; ++column)
        A(place[row], place[column]) = test::random_number(row, column) + (row == column ? 2 * block + 2 : 0);
    };
    couple(node);
    if (node % side > 0) couple(node - 1);
    if (node % side < side - 1) couple(node + 1);
    if (node >= side) couple(node - side);
    if (node < side * (side - 1)) couple(node + side);
  }
  return test::on_device(A, A.size(), A.size());
}

#if !defined(SPARGO_HAS_CUSPARSE) && defined(SPARGO_HAS_Eigen3)
/// Eigen's supernodal LU, told to keep the order and the diagonal, which is its fastest setting here.
class EigenLu {
 public:
  explicit EigenLu(const Matrix& A) {
    const auto [pattern, values] = spargo::detail::host_crs(A);
    matrix_ = Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor>>(
        A.rows(), A.rows(), std::ssize(values), pattern.offsets.data(), pattern.items.data(), values.data());
    lu_.isSymmetric(true);
    lu_.setPivotThreshold(0);
    lu_.compute(matrix_);
  }

  void update(const Matrix& /*the same*/) { lu_.factorize(matrix_); }

  void apply(const Vector& b, const Vector& x) const {
    const std::vector<double> rhs = to_host(b);
    const Eigen::VectorXd solution = lu_.solve(Eigen::Map<const Eigen::VectorXd>(rhs.data(), b.size()));
    upload(x.context(), solution.data(), x.values());
  }

 private:
  Eigen::SparseMatrix<double> matrix_;
  Eigen::SparseLU<Eigen::SparseMatrix<double>, Eigen::NaturalOrdering<int>> lu_;
};
#endif

/// The shortest of a few runs, as a peer can take seconds for one.
template <class Work>
double shortest_seconds(const spargo::Context<>& context, int runs, const Work& work) {
  double shortest = HUGE_VAL;
  for (int run = 0; run < runs; ++run) {
    context.fence();
    const Kokkos::Timer timer;
    work();
    context.fence();
    shortest = std::min(shortest, timer.seconds());
  }
  return shortest;
}

/// Prints a line of the table for the solver that `make()` returns.
template <class Make>
void measure(const std::string& name, const Matrix& A, int runs, const Make& make) {
  const Vector expected = test::on_device(test::random_vector(A.local_rows()), A.row_layout());
  const Vector b(A.row_layout(), A.context());
  const Vector x(A.row_layout(), A.context());
  A.apply(expected, b);
  const Kokkos::Timer timer;
  auto solver = make();
  const double first = timer.seconds();
  const double update = shortest_seconds(A.context(), runs, [&] { solver.update(A); });
  const double solve = shortest_seconds(A.context(), runs, [&] { solver.apply(b, x); });
  benchmark::require_agreement(name, x, expected);
  fmt::print("{:<24}{:>12.1f}{:>12.2f}{:>12.3f}{:>16.2f}\n", name, 1e3 * first, 1e3 * update, 1e3 * solve,
             1e3 * (update + 10 * solve));
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  int side = 142;
  int block = 5;
  int runs = 3;
  bool without_peers = false;
  CLI::App app("Times the sparse direct solver");
  app.add_option("--side", side, "Nodes along each side")->check(CLI::Range(2, 4000));
  app.add_option("--block", block, "Unknowns of a node")->check(CLI::Range(1, 32));
  app.add_option("--runs", runs, "Timings of each step")->check(CLI::PositiveNumber);
  app.add_flag("--without-peers", without_peers, "Time Spargo alone");
  CLI11_PARSE(app, argc, argv);

  using namespace spargo::detail;
  const std::vector<int> natural = identity_order(side * side * block);
  const HostLists graph = symmetric_graph(host_crs(block_system(side, block, natural)).pattern, natural, natural);
  const EliminationTree tree(graph, dissection_order(graph));
  const Matrix A = block_system(side, block, inverse_order(tree.order));
  fmt::print("{} unknowns, {} entries, {:.1f} Gflop in a sparse LU\n", A.rows(), A.entries(), 1e-9 * tree.flops());
  fmt::print("{:<24}{:>12}{:>12}{:>12}{:>16}\n", "ms", "first", "update", "solve", "update + 10");

  measure("Spargo", A, runs, [&] { return spargo::Direct(A, {.ordering = spargo::FillOrdering::natural}); });
  if (without_peers) return 0;
#ifdef SPARGO_HAS_CUSPARSE
  // These are the pairs of algorithms that cuSOLVER allows.
  for (const auto& pair : {std::pair(0, 1), std::pair(1, 2), std::pair(1, 3), std::pair(2, 2), std::pair(2, 3)}) {
    measure(fmt::format("cusolverRf {} and {}", pair.first, pair.second), A, runs, [&] {
      return benchmark::CusolverRefactor(A, tree.parent, static_cast<cusolverRfFactorization_t>(pair.first),
                                         static_cast<cusolverRfTriangularSolve_t>(pair.second));
    });
  }
#elif defined(SPARGO_HAS_Eigen3)
  measure("Eigen SparseLU", A, runs, [&] { return EigenLu(A); });
#endif
  return 0;
}
