#pragma once

#include <cstdint>
#include <functional>
#include <spargo/core/communicator.hpp>
#include <spargo/sparse/row_summary.hpp>
#include <string>
#include <vector>

#include "report.hpp"
#include "request.hpp"

namespace program {

/// What decides which solvers are worth a trial.
struct Problem {
  spargo::MatrixTraits traits;
  std::int64_t rows = 0;
  int block_size = 1;
  spargo::Communicator ranks;
};

/// How one composition has fared.
struct Trial {
  spargo::OptionList options;
  bool has_converged = false;
  std::string reason{};
  int iterations = 0;
  double seconds = 0;  ///< set-up and solve

  /// The options, with the solver spelt out.
  [[nodiscard]] std::string words() const {
    spargo::OptionList all("--solver auto");
    all.override_with(options);
    return to_string(all);
  }
};

/// Tries the user's request and then the compositions that suit the problem, at the user's tolerances. Returns them
/// all, the fastest first and the failures last. A set-up cannot be cut short, so the last may overrun `seconds`.
/// Collective.
std::vector<Trial> compare(const Problem& problem, const Request& given,
                           const std::function<Outcome(const Request&)>& solve, double seconds, Progress& progress);

}  // namespace program
