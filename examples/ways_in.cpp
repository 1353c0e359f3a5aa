// The usual ways into Spargo from an existing program. Each header of ways_in/ is one way and can be copied alone; this
// file tries them on a system with a known solution. docs/ways-in.md explains them.
//
// `ways-in FILE` solves a definite symmetric system that PETSc has dumped.

#include <fmt/format.h>

#include <KokkosSparse_CrsMatrix.hpp>
#include <Kokkos_Core.hpp>
#include <cmath>
#include <exception>
#include <filesystem>
#include <random>
#include <spargo/io/write.hpp>
#include <string_view>
#include <vector>

#include "ways_in/csr_arrays.hpp"
#include "ways_in/eigen_matrix.hpp"
#include "ways_in/foreign_krylov.hpp"
#include "ways_in/kernels_matrix.hpp"
#include "ways_in/petsc_dump.hpp"

namespace {

/// A five-point Laplacian in compressed rows, with a rough solution and its right-hand side.
struct System {
  int n;
  std::vector<int> offsets{0}, columns;
  std::vector<double> values, solution, rhs;

  explicit System(int side) : n(side * side) {
    for (int row = 0; row < n; ++row) solution.push_back(1 + std::sin(row));
    for (int row = 0; row < n; ++row) {
      rhs.push_back(0);
      if (row >= side) append(row - side, -1);
      if (row % side > 0) append(row - 1, -1);
      append(row, 4);
      if (row % side < side - 1) append(row + 1, -1);
      if (row < n - side) append(row + side, -1);
      offsets.push_back(entries());
    }
  }

  [[nodiscard]] int entries() const { return static_cast<int>(values.size()); }

  void check(std::string_view way, const std::vector<double>& x) const {
    double squares = 0;
    for (int row = 0; row < n; ++row) squares += std::pow(x.at(row) - solution[row], 2);
    const double error = std::sqrt(squares / n);
    fmt::print("{:<24}error {:.1e}\n", way, error);
    if (!(error < 1e-6)) spargo::fail("{}: the solution is wrong", way);
  }

 private:
  void append(int column, double value) {
    columns.push_back(column);
    values.push_back(value);
    rhs.back() += value * solution[column];
  }
};

template <class T>
Kokkos::View<T*> view_of(const std::vector<T>& host) {
  return spargo::to_device(spargo::Context<>(), "ways_in::view", host).view();
}

void try_csr_arrays(const System& system) {
  system.check("CSR arrays", ways_in::solve_csr(system.offsets, system.columns, system.values, system.rhs));
}

void try_eigen([[maybe_unused]] const System& system) {
#ifdef SPARGO_HAS_Eigen3
  const Eigen::Map<const ways_in::EigenMatrix> by_rows(system.n, system.n, system.entries(), system.offsets.data(),
                                                       system.columns.data(), system.values.data());
  const Eigen::SparseMatrix<double> by_columns = by_rows;
  const Eigen::VectorXd b = Eigen::VectorXd::Map(system.rhs.data(), system.n);
  const Eigen::VectorXd x = ways_in::solve_eigen(by_rows, b), y = ways_in::solve_eigen(by_columns, b);
  system.check("Eigen, by rows", {x.begin(), x.end()});
  system.check("Eigen, by columns", {y.begin(), y.end()});
#endif
}

ways_in::KernelsMatrix kernels_matrix(const System& system) {
  return {"A",
          system.n,
          system.n,
          system.entries(),
          view_of(system.values),
          view_of(system.offsets),
          view_of(system.columns)};
}

void try_kokkos_kernels(const System& system) {
  const Kokkos::View<double*> x("x", system.n);
  ways_in::solve_kokkos_kernels(kernels_matrix(system), view_of(system.rhs), x);
  system.check("Kokkos Kernels", to_host(spargo::Vector<double>(x)));
}

void try_petsc_dump(const System& system) {
  const auto path = std::filesystem::temp_directory_path() / fmt::format("ways-in-{}.petsc", std::random_device()());
  spargo::write_system(path, spargo::from_kokkos_kernels(kernels_matrix(system)),
                       {spargo::Vector<double>(view_of(system.rhs))});
  const spargo::Vector<double> x = ways_in::solve_petsc_dump(path);
  std::filesystem::remove(path);
  system.check("A PETSc file", to_host(x));
}

void try_foreign_krylov(const System& system) {
  const Kokkos::View<double*> x("x", system.n);
  const auto A = spargo::from_kokkos_kernels(kernels_matrix(system));
  const int iterations = ways_in::solve_with_foreign_cg(A, view_of(system.rhs), x);
  system.check("AMG in another's CG", to_host(spargo::Vector<double>(x)));
  if (iterations > 25) spargo::fail("{} iterations are too many for multigrid", iterations);
}

}  // namespace

int main(int argc, char** argv) try {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  if (argc > 1) {
    fmt::print("The solution has the norm {:.8g}\n", norm(ways_in::solve_petsc_dump(argv[1])));
    return 0;
  }
  const System system(100);
  try_csr_arrays(system);
  try_eigen(system);
  try_kokkos_kernels(system);
  try_petsc_dump(system);
  try_foreign_krylov(system);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
