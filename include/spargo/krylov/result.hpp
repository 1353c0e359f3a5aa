#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace spargo {

/// Why a solve ended.
enum class Reason : std::uint8_t {
  converged,                  ///< the recomputed residual meets the tolerance
  iteration_limit,            ///< `max_iterations` were taken
  stagnated,                  ///< the recomputed residual no longer falls
  diverged,                   ///< the residual grew without bound
  breakdown,                  ///< a step divided by zero or met a NaN
  indefinite_matrix,          ///< for a method that needs a definite one
  indefinite_preconditioner,  ///< likewise
  not_symmetric,              ///< a method for Hermitian matrices failed on another
  inconsistent                ///< b has a part in the null space
};

/// In a few words.
constexpr std::string_view to_string(Reason reason) {
  switch (reason) {
    case Reason::converged: return "converged";
    case Reason::iteration_limit: return "iteration limit";
    case Reason::stagnated: return "stagnated";
    case Reason::diverged: return "diverged";
    case Reason::breakdown: return "breakdown";
    case Reason::indefinite_matrix: return "indefinite matrix";
    case Reason::indefinite_preconditioner: return "indefinite preconditioner";
    case Reason::not_symmetric: return "matrix not symmetric";
    case Reason::inconsistent: return "inconsistent system";
  }
  return {};
}

/// What the user can do about it.
constexpr std::string_view advice(Reason reason) {
  switch (reason) {
    case Reason::converged: return "";
    case Reason::iteration_limit: return "Allow more iterations or use a stronger preconditioner.";
    case Reason::stagnated:
      return "The tolerance may be out of reach in this precision, or the preconditioner too weak.";
    case Reason::diverged: return "The preconditioner does not suit this matrix, or the matrix is singular.";
    case Reason::breakdown:
      return "A step divided by zero or met a NaN. Check the operator and preconditioner, or use GMRES.";
    case Reason::indefinite_matrix: return "The method needs a definite matrix; use MINRES or GMRES.";
    case Reason::indefinite_preconditioner: return "The method needs a definite preconditioner; use another, or GMRES.";
    case Reason::not_symmetric: return "The method needs a symmetric matrix; use BiCGStab or GMRES.";
    case Reason::inconsistent: return "The matrix is singular and b has a part in its null space; remove that part.";
  }
  return {};
}

/// How a solve ended. Not converging is a result, not an error.
struct [[nodiscard]] SolveResult {
  Reason reason = Reason::converged;  ///< why it ended
  int iterations = 0;                 ///< over all restarts and attempts
  double residual_norm = 0;           ///< norm(b - A x), recomputed from the x that is returned
  double relative_residual = 0;       ///< the same over norm(b)
  std::string solver{};               ///< the method, in words
  std::string description{};          ///< from `solve`: what it tried, and the levels of a multigrid
  double setup_seconds = 0;           ///< from `solve`: everything before and between the iterations
  double solve_seconds = 0;           ///< spent iterating
  std::string remedy{};  ///< from `solve`, after a failure: what to supply, in place of the reason's `advice`

  [[nodiscard]] bool converged() const { return reason == Reason::converged; }

  /// One readable line.
  [[nodiscard]] std::string message() const {
    return fmt::format("{}: {} after {} iteration{}, relative residual {:.2e}.{}{}", solver, to_string(reason),
                       iterations, iterations == 1 ? "" : "s", relative_residual, converged() ? "" : " ",
                       remedy.empty() ? advice(reason) : remedy);
  }
};

}  // namespace spargo
