#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <spargo/io/write.hpp>
#include <spargo/runtime/solve.hpp>
#include <spargo/sparse/repartition.hpp>
#include <spargo/sparse/row_summary.hpp>
#include <vector>

#include "run.hpp"
#include "system.hpp"

namespace program {

template <class Scalar>
SPARGO_LAUNCHER void describe(const spargo::CrsMatrix<Scalar>& A, Report& report) {
  const spargo::Communicator& ranks = A.communicator();
  const Scalar* values = A.values().data();
  const auto abs_sum = spargo::reduce<double>(
      A.context(), "spargo::abs_sum", A.values().size(),
      KOKKOS_LAMBDA(std::int64_t k) { return spargo::magnitude(values[k]); });
  report.add_number("abs_sum", ranks.sum(abs_sum), 15);
  report.add_count("longest_row", static_cast<std::int64_t>(ranks.max(static_cast<double>(A.pattern().longest_row))));
  if (A.rows() != A.columns()) return;

  const spargo::MatrixTraits traits = spargo::summarize(A).traits;
  if (traits.non_finite_row) return report.add_count("first_non_finite_row", *traits.non_finite_row);
  report.add_flag(spargo::ComplexScalar<Scalar> ? "hermitian" : "symmetric", traits.is_hermitian);
  if (traits.zero_diagonal_row) report.add_count("first_zero_diagonal", *traits.zero_diagonal_row);
  report.add_flag("diagonal_of_one_sign", traits.has_one_sign);
  report.add_flag("zero_row_sums", traits.has_zero_row_sums);
  report.add_number("off_diagonal_ratio", traits.dominance);
}

template <class Scalar>
spargo::SolveResult solve(const System<Scalar>& system, const spargo::Vector<Scalar>& x, const Settings& settings,
                          Progress& progress) {
  spargo::SolveOptions<Scalar> options;
  options.rtol = settings.rtol;
  options.max_iterations = settings.max_iterations.value_or(options.max_iterations);
  options.monitor = [&](int iteration, double residual) { progress.iteration(iteration, residual); };
  options.method = settings.method;
  options.preconditioner = settings.preconditioner;
  options.block_size = system.block_size;
  options.coordinates = system.coordinates;
  return spargo::solve(system.A, system.b, x, options);
}

#ifdef SPARGO_HAS_METIS
/// Moving the system there, and x back, counts as set-up.
template <class Scalar>
spargo::SolveResult solve_repartitioned(const System<Scalar>& system, const spargo::Vector<Scalar>& x,
                                        const Settings& settings, Progress& progress) {
  const auto start = std::chrono::steady_clock::now();
  const spargo::Repartition partition(system.A, system.block_size);
  const auto forward = [&](const spargo::Vector<Scalar>& old) {
    spargo::Vector<Scalar> moved(partition.layout(), system.A.context());
    partition.forward(old, moved);
    return moved;
  };
  System<Scalar> moved{partition.forward(system.A), forward(system.b), system.block_size};
  if (system.coordinates.size() > 0) {
    moved.coordinates = converted<double>(forward(converted<Scalar>(system.coordinates)));
  }
  const spargo::Vector<Scalar> moved_x = forward(x);
  spargo::SolveResult result = solve(moved, moved_x, settings, progress);
  partition.backward(moved_x, x);
  system.A.context().fence();
  result.setup_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() - result.solve_seconds;
  return result;
}
#endif

/// From a zero guess. The times are those of the slowest rank.
template <class Scalar>
spargo::SolveResult solve_once(const System<Scalar>& system, const spargo::Vector<Scalar>& x, const Settings& settings,
                               Progress& progress) {
  progress.stage("setting up");
  spargo::fill(x, Scalar(0));
  auto* solver = &solve<Scalar>;
#ifdef SPARGO_HAS_METIS
  if (settings.repartition) solver = &solve_repartitioned<Scalar>;
#endif
  spargo::SolveResult result = solver(system, x, settings, progress);
  const double total = x.communicator().max(result.setup_seconds + result.solve_seconds);
  result.solve_seconds = x.communicator().max(result.solve_seconds);
  result.setup_seconds = total - result.solve_seconds;
  return result;
}

inline void describe(const spargo::SolveResult& result, const Settings& settings, Report& report) {
  report.add_text("solver", result.solver);
  report.add_flag("converged", result.converged());
  if (settings.json || !result.converged()) report.add_text("reason", to_string(result.reason));
  if (!result.converged()) report.add_text("advice", advice(result.reason));
  report.add_count("iterations", result.iterations);
  report.add_number("relative_residual", result.relative_residual);
  report.add_number("setup_seconds", result.setup_seconds);
  report.add_number("solve_seconds", result.solve_seconds);
  if (settings.view) report.add_text("description", result.description);
}

template <spargo::ScalarType Scalar>
ExitStatus run(Input& input, const Settings& settings, Progress& progress, Report& report) {
  if (settings.info && input.file) report.add_text("format", input.file->format());
  const System<Scalar> system = make_system<Scalar>(input, settings);
  const spargo::CrsMatrix<Scalar>& A = system.A;
  report.add_count("rows", A.rows());
  if (settings.info) report.add_count("columns", A.columns());
  report.add_count("nonzeros", A.entries());
  if (settings.info) {
    describe(A, report);
    return ExitStatus::success;
  }

  const spargo::Vector<Scalar> x(A.row_layout(), A.context());
  const auto seconds = [](const spargo::SolveResult& result) { return result.setup_seconds + result.solve_seconds; };
  std::vector<spargo::SolveResult> results;
  results.reserve(settings.repeat);
  for (int round = 0; round < settings.repeat; ++round) results.push_back(solve_once(system, x, settings, progress));
  const spargo::SolveResult& fastest = *std::ranges::min_element(results, {}, seconds);
  describe(fastest, settings, report);

  progress.stage("");  // x may go to the terminal
  if (!settings.output.empty()) spargo::write_vector(settings.output, x);
  return fastest.converged() ? ExitStatus::success : ExitStatus::not_converged;
}

}  // namespace program
