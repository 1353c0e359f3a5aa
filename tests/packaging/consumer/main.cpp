#include <spargo/krylov/cg.hpp>
#include <spargo/sparse/crs_matrix.hpp>
#include <vector>

// Solves [2 -1; -1 2] x = [1; 1], whose solution is [1; 1].
int main() {
  const Kokkos::ScopeGuard kokkos;
  const spargo::Context<> context;
  const spargo::CrsMatrix<double> A(2, 2, to_device(context, "offsets", std::vector{0, 2, 4}),
                                    to_device(context, "columns", std::vector{0, 1, 0, 1}),
                                    to_device(context, "values", std::vector{2.0, -1.0, -1.0, 2.0}));
  const spargo::Vector<double> b(2), x(2);
  spargo::fill(b, 1.0);
  const bool has_converged = spargo::Cg(A).solve(b, x).converged();
  spargo::axpy(-1.0, b, x);
  return has_converged && spargo::norm(x) < 1e-12 ? 0 : 1;
}
