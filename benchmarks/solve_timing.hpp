#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/dense/vector.hpp>
#include <spargo/krylov/result.hpp>

namespace benchmark {

struct SolveTime {
  double setup = 0;
  double solve = 0;
  int iterations = 0;
  spargo::Vector<double> x;

  [[nodiscard]] double total() const { return setup + solve; }
};

/// The seconds of the fastest of some runs of `make_solver()` and a solve from zero, which must converge.
template <class MakeSolver>
SolveTime time_solve(const spargo::Vector<double>& b, int runs, const MakeSolver& make_solver) {
  const spargo::Vector<double> x(b.layout(), b.context());
  SolveTime best;
  for (int run = 0; run < runs; ++run) {
    fill(x, 0);
    b.context().fence();
    const Kokkos::Timer timer;
    auto solver = make_solver();
    b.context().fence();
    const double setup = timer.seconds();
    const spargo::SolveResult result = solver.solve(b, x);
    const SolveTime time{setup, timer.seconds() - setup, result.iterations, x};
    if (!result.converged()) spargo::fail("{}", result.message());
    if (run == 0 || time.total() < best.total()) best = time;
  }
  return best;
}

}  // namespace benchmark
