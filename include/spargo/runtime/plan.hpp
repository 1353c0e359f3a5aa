#pragma once

#include <algorithm>
#include <cstdint>
#include <spargo/runtime/solve_options.hpp>
#include <spargo/sparse/row_summary.hpp>
#include <string>
#include <string_view>
#include <vector>

// What `solve` tries, and in which order.

namespace spargo::detail {

/// The preconditioners that `solve` can set up.
enum class Tool : std::uint8_t {
  none,
  jacobi,
  chebyshev,
  amg,
  plain_amg,      ///< by plain aggregation, whose coarse levels are as stable as the fine one
  schur_split,    ///< with multigrid on both fields
  cholesky,       ///< IC(0), like the next four in overlapping subdomains
  ilu,            ///< ILU(0) in the given order, which suits saddle points whose constraints come last
  matched_ilu,    ///< ILU(0) after a matching
  threshold_ilu,  ///< after a matching
  rich_ilu,       ///< the same with more fill
  direct
};

struct Attempt {
  Method method;
  Tool tool;

  bool operator==(const Attempt&) const = default;

  /// The iterations before its rate counts against it. CG has long plateaus, but gets there in the end.
  [[nodiscard]] int trial() const {
    return method == Method::cg ? 300 : is_multigrid() || tool == Tool::direct ? 20 : 60;
  }

  /// The most iterations that may be forecast for it while there is something else to try.
  [[nodiscard]] int patience() const {
    if (tool == Tool::direct) return 20;
    return method == Method::cg ? 5000 : is_multigrid() ? 300 : 1000;
  }

  /// Whether it is cheap and promising enough to come first, without a thought for exact factors.
  [[nodiscard]] bool is_obvious(const MatrixTraits& traits) const {
    return tool <= Tool::amg || (tool == Tool::schur_split && traits.is_hermitian);
  }

  /// Roughly the time of its set-up, in products with the matrix.
  [[nodiscard]] double setup_products() const {
    switch (tool) {
      case Tool::schur_split:
      case Tool::matched_ilu: return 150;
      case Tool::threshold_ilu: return 500;
      case Tool::rich_ilu: return 3000;
      default: return 40;
    }
  }

  /// The same for an iteration.
  [[nodiscard]] double products() const {
    const double preconditioner = tool <= Tool::jacobi                                  ? 0.3
                                  : tool >= Tool::cholesky && tool <= Tool::matched_ilu ? 1.5
                                                                                        : 3.5;
    const double step = 1.7 + preconditioner;
    return method == Method::cg ? step : method == Method::bicgstab ? 2 * step : step + 2;
  }

 private:
  [[nodiscard]] bool is_multigrid() const { return tool == Tool::amg || tool == Tool::plain_amg; }
};

inline bool may_be_definite(const MatrixTraits& traits) {
  return traits.is_hermitian && traits.has_one_sign && !traits.zero_diagonal_row;
}

/// With every row this dominant, Jacobi needs so few iterations that setting up multigrid alone takes longer.
inline bool is_dominant(const MatrixTraits& traits) { return traits.dominance <= 0.9; }

/// What the plan rests on, in words.
inline std::string diagnosis(const MatrixTraits& traits) {
  const std::string_view diagonal = traits.zero_diagonal_row ? "a zero on its diagonal"
                                    : is_dominant(traits)    ? "a strongly dominant diagonal"
                                    : traits.has_one_sign    ? "a diagonal of one sign"
                                                             : "a diagonal of both signs";
  return fmt::format("The matrix is {}Hermitian, with {}.", traits.is_hermitian ? "" : "not ", diagonal);
}

/// The iterative preconditioners, fastest first and sturdiest last. `can_split` allows a Schur complement.
inline std::vector<Tool> tools_for(const MatrixTraits& traits, bool can_split) {
  using enum Tool;
  if (is_dominant(traits)) return {jacobi, ilu};
  if (may_be_definite(traits)) return {amg, cholesky, threshold_ilu, rich_ilu, jacobi};
  std::vector<Tool> tools = {amg, ilu, plain_amg, threshold_ilu, rich_ilu, jacobi};
  if (traits.zero_diagonal_row) tools = {matched_ilu, ilu, threshold_ilu, rich_ilu, none};
  if (can_split && (traits.zero_diagonal_row || !traits.has_one_sign)) {
    const bool looks_like_saddle_point = traits.zero_diagonal_row || traits.is_hermitian;
    tools.insert(looks_like_saddle_point ? tools.begin() : std::ranges::find(tools, threshold_ilu), schur_split);
  }
  return tools;
}

inline std::vector<Tool> tools_of_kind(const MatrixTraits& traits, Preconditioning kind, Method method) {
  using enum Tool;
  switch (kind) {
    case Preconditioning::amg:
      return traits.is_hermitian || method != Method::automatic ? std::vector{amg} : std::vector{amg, plain_amg};
    case Preconditioning::jacobi: return {jacobi};
    case Preconditioning::chebyshev: return {chebyshev};
    case Preconditioning::ilu: return {may_be_definite(traits) ? cholesky : ilu, matched_ilu, threshold_ilu, rich_ilu};
    case Preconditioning::direct: return {direct};
    default: return {none};
  }
}

/// The methods to try with a preconditioner. Short recurrences are faster, and GMRES is sturdier.
inline std::vector<Method> methods_for(const MatrixTraits& traits, Tool tool) {
  const Method fast = may_be_definite(traits) ? Method::cg : Method::bicgstab;
  switch (tool) {
    case Tool::amg: return {fast, Method::fgmres};
    case Tool::cholesky: return {Method::cg};
    case Tool::plain_amg:
    case Tool::schur_split:
    case Tool::direct: return {Method::fgmres};
    case Tool::ilu:
    case Tool::matched_ilu:
    case Tool::threshold_ilu:
    case Tool::rich_ilu: return {Method::gmres, Method::bicgstab};
    default: return {fast, Method::gmres};
  }
}

/// The attempts in their order. What the user has chosen stays as it is. Unless it is chosen, exact factorisation is
/// not among them: it takes over wherever it is forecast to be faster.
inline std::vector<Attempt> make_plan(const MatrixTraits& traits, bool can_split, Method method, Preconditioning kind) {
  std::vector<Attempt> plan;
  for (const Tool tool :
       kind == Preconditioning::automatic ? tools_for(traits, can_split) : tools_of_kind(traits, kind, method)) {
    for (const Method chosen : method == Method::automatic ? methods_for(traits, tool) : std::vector{method})
      plan.push_back({chosen, tool});
  }
  return plan;
}

}  // namespace spargo::detail
