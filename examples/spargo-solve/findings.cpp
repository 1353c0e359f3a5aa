#include "findings.hpp"

#include <fmt/format.h>

#include <limits>

namespace program {
namespace {

void add_result(const spargo::SolveResult& result, const Settings& settings, Report& report) {
  report.add_text("solver", result.solver);
  report.add_flag("converged", result.converged());
  if (settings.json || !result.converged()) report.add_text("reason", to_string(result.reason));
  if (!result.converged()) report.add_text("advice", advice_after(result));
  report.add_count("iterations", result.iterations);
  report.add_number("relative_residual", result.relative_residual);
  report.add_number("setup_seconds", result.setup_seconds);
  report.add_number("solve_seconds", result.solve_seconds);
}

void add_events(std::string_view name, const std::vector<spargo::ProfileEvent>& events, std::string_view words,
                Report& report) {
  std::vector<Report> rows;
  for (const spargo::ProfileEvent& event : events) {
    Report& row = rows.emplace_back();
    row.add_text("name", event.name);
    row.add_count("calls", event.calls);
    row.add_number("seconds", event.seconds);
    row.add_number("self_seconds", event.self_seconds);
    row.add_number("imbalance", event.imbalance());
    row.add_number("bytes_per_second", event.bandwidth().value_or(std::numeric_limits<double>::quiet_NaN()));
    row.add_count("messages", event.messages);
    row.add_count("reductions", event.reductions);
    row.add_count("copies", event.copies);
    row.add_count("peak_bytes", event.peak_bytes);
  }
  report.add_list(name, rows, words);
}

void add_ranking(const std::vector<Trial>& ranking, Report& report) {
  std::vector<Report> rows;
  std::string table = fmt::format("{:>10} {:>10}  {}\n", "seconds", "iterations", "options");
  for (const Trial& trial : ranking) {
    Report& row = rows.emplace_back();
    row.add_text("options", trial.words());
    row.add_flag("converged", trial.has_converged);
    row.add_text("reason", trial.reason);
    row.add_count("iterations", trial.iterations);
    row.add_number("seconds", trial.seconds);
    table += trial.has_converged ? fmt::format("{:10.3g} {:10}  {}\n", trial.seconds, trial.iterations, trial.words())
                                 : fmt::format("{:>10} {:>10}  {}  ({})\n", "-", "-", trial.words(), trial.reason);
  }
  report.add_list("comparison", rows, table + '\n');
  if (ranking.front().has_converged) report.add_text("fastest", ranking.front().words());
}

}  // namespace

Report full_report(const Findings& findings, const Settings& settings) {
  Report report = findings.report;
  if (!findings.outcome) return report;
  const auto& [result, solver] = *findings.outcome;
  add_result(result, settings, report);
  if (settings.view) report.add_text("description", result.description + to_string(solver));
  if (settings.profile) add_events("profile", findings.profile.events, to_string(findings.profile), report);
  if (settings.profile && settings.json) add_events("profile_levels", findings.profile.levels, "", report);
  if (!findings.ranking.empty()) add_ranking(findings.ranking, report);
  return report;
}

}  // namespace program
