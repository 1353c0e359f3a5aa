// Times GMRES with each kind of ILU, beside cuSPARSE's ILU(0) under the same GMRES.

#include <CLI/CLI.hpp>
#include <memory>
#include <spargo/gallery/finite_volumes.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/precond/ilu.hpp>
#include <string_view>
#include <vector>

#include "solve_timing.hpp"
#include "timing.hpp"

#ifdef SPARGO_HAS_CUSPARSE
#include "cusparse_ilu.hpp"
#endif

namespace {

using spargo::TriangularSolve;
using spargo::gallery::Problem;
using spargo::gallery::detail::Point;

/// A backward Euler step of the Euler equations, for a vortex that rises at Mach 0.3 through a cube of cells. The flux
/// is Toro's first-order centred one, whose dissipation is (A^2 + s^2) / 2s for a Jacobian A of spectral radius s.
struct CompressibleFlow {
  static constexpr int unknowns = 5;
  static constexpr double courant_number = 100;
  spargo::gallery::detail::Grid nodes;

  struct Jacobian {
    double entry[unknowns][unknowns];
    double radius;

    [[nodiscard]] KOKKOS_FUNCTION double dissipation(int r, int c) const {
      double square = r == c ? radius * radius : 0;
      for (int k = 0; k < unknowns; ++k) square += entry[r][k] * entry[k][c];
      return square / (2 * radius);
    }
  };

  KOKKOS_FUNCTION static bool couples(Point step) {
    return step[0] * step[0] + step[1] * step[1] + step[2] * step[2] <= 1;
  }

  /// Of the flux along `axis` by density, momentum and energy, where the density and the speed of sound are 1.
  [[nodiscard]] KOKKOS_FUNCTION Jacobian jacobian(Point cell, int axis) const {
    constexpr double g = 0.4;  // the ratio of specific heats, less 1
    const double x = Kokkos::numbers::pi * (cell[0] + 0.5) / nodes.extent[0];
    const double y = Kokkos::numbers::pi * (cell[1] + 0.5) / nodes.extent[1];
    const double u[3] = {0.5 * Kokkos::sin(x) * Kokkos::cos(y), -0.5 * Kokkos::cos(x) * Kokkos::sin(y), 0.3};
    const double kinetic = (u[0] * u[0] + u[1] * u[1] + u[2] * u[2]) / 2;
    const double enthalpy = 1 / g + kinetic;
    Jacobian A{{}, Kokkos::abs(u[axis]) + 1};
    A.entry[0][1 + axis] = 1;
    for (int d = 0; d < 3; ++d) {
      A.entry[1 + d][0] = -u[d] * u[axis];
      A.entry[1 + d][1 + d] += u[axis];
      A.entry[1 + d][1 + axis] += u[d];
      A.entry[1 + axis][1 + d] -= g * u[d];
      A.entry[4][1 + d] = -g * u[d] * u[axis];
    }
    A.entry[1 + axis][0] += g * kinetic;
    A.entry[1 + axis][4] = g;
    A.entry[4][0] = u[axis] * (g * kinetic - enthalpy);
    A.entry[4][1 + axis] += enthalpy;
    A.entry[4][4] = (g + 1) * u[axis];
    return A;
  }

  [[nodiscard]] KOKKOS_FUNCTION spargo::gallery::detail::Stencil<unknowns> row(Point cell, int r) const {
    spargo::gallery::detail::Stencil<unknowns> stencil;
    for (int side = 0; side < 6; ++side) {
      const int axis = side / 2;
      Point step;
      step[axis] = 2 * (side % 2) - 1;
      const Jacobian here = jacobian(cell, axis);
      const Jacobian there = jacobian(cell + step, axis);
      stencil({}, r) += here.radius / (2 * courant_number);
      for (int c = 0; c < unknowns; ++c) {
        stencil({}, c) += here.dissipation(r, c) / 2;
        stencil(step, c) = (step[axis] * there.entry[r][c] - there.dissipation(r, c)) / 2;
      }
    }
    return stencil;
  }
};

Problem<> compressible_flow(int size, const spargo::Context<>& context) {
  return spargo::gallery::detail::discretize(CompressibleFlow{{{{size, size, size}}}}, {}, context);
}

template <class Make>
void time_method(std::string_view name, const Problem<>& problem, int runs, const Make& make) {
  benchmark::SolveTime time;
  try {
    time = benchmark::time_solve(problem.b, runs,
                                 [&] { return spargo::Gmres(problem.A, make(), {.max_iterations = 1000}); });
  } catch (const spargo::Error& error) {
    return fmt::print("  {:<26}{}\n", name, error.what());
  }
  const auto M = make();
  const double apply = benchmark::seconds(problem.A.context(), [&] { M.apply(problem.b, time.x); });
  fmt::print("  {:<26}{:>10.1f}{:>10.1f}{:>10.1f}{:>12}{:>10.3f}\n", name, 1e3 * time.setup, 1e3 * time.solve,
             1e3 * time.total(), time.iterations, 1e3 * apply);
}

void compare(std::string_view title, const Problem<>& problem, int runs, bool has_variants) {
  fmt::print("{}: {} rows, {} entries\n  {:<26}{:>10}{:>10}{:>10}{:>12}{:>10}\n", title, problem.A.rows(),
             problem.A.entries(), "", "set-up ms", "solve ms", "total ms", "iterations", "apply ms");
  const auto time_ilu = [&](std::string_view name, const spargo::IluOptions& options) {
    time_method(name, problem, runs, [&] { return spargo::Ilu(problem.A, options); });
  };
  time_ilu("default", {});
  if (has_variants) {
    if (problem.block_size > 1) time_ilu("without blocks", {.block_size = 1});
    time_ilu("colours", {.triangular_solve = TriangularSolve::colours});
    time_ilu("solves by sweeps", {.triangular_solve = TriangularSolve::sweeps});
    time_ilu("all by sweeps", {.factor_sweeps = 3, .triangular_solve = TriangularSolve::sweeps});
  }
#ifdef SPARGO_HAS_CUSPARSE
  time_method("cuSPARSE", problem, runs, [&] { return benchmark::CusparseIlu(problem.A); });
  if (problem.block_size > 1) {
    const benchmark::BlockRows blocks(problem.A, problem.block_size);  // untimed, as its users assemble in this form
    time_method("cuSPARSE on blocks", problem, runs, [&] { return benchmark::CusparseBlockIlu(blocks); });
  }
#endif
}

}  // namespace

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  constexpr bool is_gpu = spargo::is_gpu<spargo::DefaultDevice>;
  int convection_size = is_gpu ? 160 : 64;
  int flow_size = is_gpu ? 64 : 32;
  int runs = 2;
  bool has_variants = false;
  CLI::App app("Times set-up and solve of GMRES with ILU(0), to a relative residual of 1e-8");
  app.add_option("--convection", convection_size, "Nodes along an edge of the convection problem");
  app.add_option("--flow", flow_size, "Cells along an edge of the flow problem, which has 5 by 5 blocks");
  app.add_option("--runs", runs, "The fastest of this many counts")->check(CLI::PositiveNumber);
  app.add_flag("--variants", has_variants, "Also time colours and sweeps");
  CLI11_PARSE(app, argc, argv);

  const spargo::Context<> context;
  compare("convection", spargo::gallery::convection(convection_size, {}, {}, context), runs, has_variants);
  compare("compressible flow", compressible_flow(flow_size, context), runs, has_variants);
}
