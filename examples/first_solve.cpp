// Solves -u'' = 1 on (0, 1) with u(0) = u(1) = 0, by linear finite elements.
#include <spargo/spargo.hpp>

int main(int argc, char** argv) try {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const int elements = 1000;
  const int n = elements - 1;  // the inner nodes
  const double h = 1.0 / elements;

  const Kokkos::View<int*> rows("rows", 4 * elements), columns("columns", 4 * elements);
  const Kokkos::View<double*> values("values", 4 * elements);
  Kokkos::parallel_for(
      "element matrices", 4 * elements, KOKKOS_LAMBDA(int k) {
        const int element = k / 4, a = k / 2 % 2, b = k % 2;
        rows(k) = (element + a) % elements - 1;  // the two fixed nodes get -1, which assembly ignores
        columns(k) = (element + b) % elements - 1;
        values(k) = (a == b ? 1 : -1) / h;
      });
  const spargo::CooAssembler<double> assembler(n, n, rows, columns);  // once for a mesh
  const auto A = assembler.assemble(values);                          // once for each set of values

  const spargo::Vector<double> b(n), u(n);
  spargo::fill(b, h);
  const spargo::SolveResult result = spargo::solve(A, b, u);
  const double middle = spargo::to_host(u)[n / 2];
  fmt::print("{}\nu(1/2) = {:.8f}, and exactly 1/8\n", result.message(), middle);
  return result.converged() && std::abs(middle - 0.125) < 1e-8 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
