#pragma once

#include <cstdint>
#include <optional>
#include <spargo/io/write.hpp>
#include <spargo/runtime/profile.hpp>
#include <spargo/sparse/row_summary.hpp>
#include <utility>

#include "compare.hpp"
#include "run.hpp"
#include "sparsity.hpp"
#include "timed_solve.hpp"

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

/// Solves as often as the settings ask, and returns the fastest. The first round is the one that is recorded.
template <class Scalar>
Outcome fastest_round(const System<Scalar>& system, const spargo::Vector<Scalar>& x, Request request,
                      const Settings& settings, Progress& progress, Findings& findings) {
  std::optional<Outcome> fastest;
  for (int round = 0; round < settings.repeat; ++round) {
    const bool keeps_history = round == 0 && !settings.page.empty();
    request.monitor = [&](int iteration, double residual) {
      progress.iteration(iteration, residual);
      if (keeps_history) findings.history.push_back({iteration, residual});
    };
    if (!keeps_history && !x.communicator().any(progress.shows_iterations())) request.monitor = {};

    progress.stage("setting up");
    std::optional<spargo::Profile> profile;
    if (round == 0 && settings.needs_profile()) profile.emplace();
    Outcome outcome = timed_solve(system, x, request);
    if (profile) findings.profile = profile->report(x.communicator());
    if (!fastest || outcome.seconds() < fastest->seconds()) fastest = std::move(outcome);
  }
  return *fastest;
}

template <spargo::ScalarType Scalar>
ExitStatus run(Input& input, const Settings& settings, Progress& progress, Findings& findings) {
  Report& report = findings.report;
  findings.title = input.file ? settings.matrix : fmt::format("{} {}", settings.problem, settings.size);
  findings.comments = input.comments;
  if (settings.info && input.file) report.add_text("format", input.file->format());
  const System<Scalar> system = make_system<Scalar>(input, settings);
  const spargo::CrsMatrix<Scalar>& A = system.A;
  findings.machine = fmt::format("{} rank{}, {}", A.communicator().size(), A.communicator().is_serial() ? "" : "s",
                                 A.context().space().name());
  report.add_count("rows", A.rows());
  if (settings.info) report.add_count("columns", A.columns());
  report.add_count("nonzeros", A.entries());
  if (!settings.page.empty()) findings.sparsity = sparsity_of(A);
  if (settings.info) {
    describe(A, report);
    return ExitStatus::success;
  }

  spargo::require_square(A, "spargo-solve");
  const spargo::Vector<Scalar> x(A.row_layout(), A.context());
  Request request{settings.solver, settings.repartition};
  if (settings.compare) {
    const auto solve_by = [&](const Request& candidate) { return timed_solve(system, x, candidate); };
    const Problem problem{spargo::summarize(A).traits, A.rows(), system.block_size, A.communicator()};
    findings.ranking = compare(problem, request, solve_by, settings.compare_seconds, progress);
    if (findings.ranking.front().has_converged) request.options = findings.ranking.front().options;
    A.context().fence();
    A.context().pool()->trim();  // or a profile would see no allocations
  }
  findings.options = to_string(request.options);
  findings.outcome = fastest_round(system, x, request, settings, progress, findings);

  progress.stage("");  // x may go to the terminal
  if (!settings.output.empty()) spargo::write_vector(settings.output, x);
  return findings.outcome->result.converged() ? ExitStatus::success : ExitStatus::not_converged;
}

}  // namespace program
