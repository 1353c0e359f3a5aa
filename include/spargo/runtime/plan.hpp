#pragma once

#include <algorithm>
#include <cstdint>
#include <spargo/sparse/row_summary.hpp>
#include <vector>

namespace spargo {

enum class Method : std::uint8_t { automatic, cg, gmres, fgmres, bicgstab };
enum class Preconditioning : std::uint8_t { automatic, amg, jacobi, chebyshev, none };

namespace detail {

struct Attempt {
  Method method;
  Preconditioning preconditioner;
  int patience;              ///< the iterations that it gets if another attempt follows
  bool is_cautious = false;  ///< multigrid by plain aggregation, whose coarse levels are as stable as the fine one
};

/// What `solve` tries, fastest first and sturdiest last. What the user has chosen stays as it is.
inline std::vector<Attempt> make_plan(const MatrixTraits& traits, Method method, Preconditioning preconditioner) {
  using P = Preconditioning;
  // With every row this dominant, Jacobi needs so few iterations that setting up multigrid alone takes longer.
  constexpr double jacobi_dominance = 0.9;
  std::vector<Preconditioning> preconditioners = {P::amg, P::jacobi};
  if (traits.dominance <= jacobi_dominance) preconditioners = {P::jacobi};
  if (traits.zero_diagonal_row) preconditioners = {P::none};
  if (preconditioner != P::automatic) preconditioners = {preconditioner};

  const bool may_be_definite = traits.is_hermitian && traits.has_one_sign && !traits.zero_diagonal_row;
  std::vector<Attempt> plan;
  for (const Preconditioning choice : preconditioners) {
    if (method != Method::automatic) {
      plan.push_back({method, choice, 2000});
      continue;
    }
    plan.push_back(may_be_definite ? Attempt{Method::cg, choice, 5000}
                                   : Attempt{Method::bicgstab, choice, choice == P::amg ? 100 : 2000});
    plan.push_back({choice == P::amg ? Method::fgmres : Method::gmres, choice,
                    choice == P::amg && !traits.is_hermitian ? 100 : 500});
    if (choice == P::amg && !traits.is_hermitian) plan.push_back({Method::fgmres, choice, 500, true});
  }
  return plan;
}

}  // namespace detail
}  // namespace spargo
