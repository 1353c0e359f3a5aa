#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/dense/vector.hpp>
#include <spargo/krylov/result.hpp>
#include <string>
#include <vector>

namespace benchmark {

/// The gallery as NAME:SIZE, at the sizes at which the peers were timed on this kind of device.
inline std::vector<std::string> gallery_cases() {
  if (!spargo::is_gpu<spargo::DefaultDevice>)
    return {"poisson:100", "reservoir:64", "tets:80", "elasticity:40", "icesheet:160", "convection:100"};
  return {"poisson:256", "reservoir:100", "tets:160", "elasticity:80", "icesheet:400", "convection:160", "poisson:64"};
}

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
