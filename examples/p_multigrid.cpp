// Solves a Poisson problem with Q2 and Q3 elements on a deformed mesh, without assembling their matrices, and checks
// the order of convergence against a manufactured solution. It runs on any number of ranks.
//
// high_order/preconditioner.hpp builds the hierarchy; the other files there are the finite element code.

#include <fmt/format.h>

#include <cmath>
#include <spargo/krylov/cg.hpp>
#include <spargo/mpi/mpi.hpp>

#include "high_order/manufactured.hpp"
#include "high_order/preconditioner.hpp"

namespace {

/// Returns the largest error at the nodes.
template <int Degree>
double solve(int size, const spargo::Communicator& ranks) {
  const spargo::Context<> context;
  const high_order::Mesh mesh(size, ranks);
  const high_order::Laplace<Degree, double> A(mesh, ranks, context);
  const spargo::Vector<double> b = load_vector(A.space());
  const spargo::Vector<double> x(A.row_layout(), context);

  spargo::Cg cg(A, high_order::p_multigrid<Degree>(mesh, ranks, context), {.rtol = 1e-10, .max_iterations = 30});
  const spargo::SolveResult result = cg.solve(b, x);
  if (!result.converged()) spargo::fail("{}", result.message());

  const double error = largest_error(A.space(), x);
  if (ranks.rank() == 0) {
    fmt::print("Q{} on {:2}^3 elements: {:6} unknowns, {:2} iterations, error {:.2e}\n", Degree, size, x.size(),
               result.iterations, error);
  }
  return error;
}

template <int Degree>
void check_convergence(const spargo::Communicator& ranks) {
  const double coarse_error = solve<Degree>(7, ranks);
  const double order = std::log2(coarse_error / solve<Degree>(14, ranks));
  if (!(order > Degree + 0.5)) spargo::fail("Q{} converges with order {:.1f}, not {}", Degree, order, Degree + 1);
}

}  // namespace

int main(int argc, char** argv) try {
#ifdef SPARGO_HAS_MPI
  const spargo::mpi::Environment mpi(argc, argv);
  const spargo::Communicator ranks = spargo::mpi::communicator(MPI_COMM_WORLD);
#else
  const spargo::Communicator ranks;
#endif
  const Kokkos::ScopeGuard kokkos(argc, argv);
  check_convergence<2>(ranks);
  check_convergence<3>(ranks);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
