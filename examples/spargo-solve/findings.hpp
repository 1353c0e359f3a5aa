#pragma once

#include <cstdint>
#include <optional>
#include <spargo/runtime/profile_report.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "compare.hpp"
#include "report.hpp"
#include "request.hpp"
#include "settings.hpp"

namespace program {

/// The entries of a matrix, counted in the cells of a coarse grid.
struct Sparsity {
  std::int64_t matrix_rows = 0;
  std::int64_t matrix_columns = 0;
  int rows = 0;
  int columns = 0;
  std::vector<double> counts{};  ///< row by row
};

struct Iterate {
  int iteration;
  double relative_residual;
};

/// All that a run has found out. What the settings do not ask for stays empty.
struct Findings {
  std::string title;
  std::string comments;  ///< of the matrix file
  std::string machine;
  Report report;  ///< about the matrix
  Sparsity sparsity;
  std::vector<Trial> ranking;
  std::string options;  ///< of the solver that ran
  std::optional<Outcome> outcome;
  std::vector<Iterate> history;
  spargo::ProfileReport profile;
};

/// Empty after a success.
inline std::string_view advice_after(const spargo::SolveResult& result) {
  return result.remedy.empty() ? advice(result.reason) : result.remedy;
}

/// What goes to standard output.
Report full_report(const Findings& findings, const Settings& settings);

}  // namespace program
