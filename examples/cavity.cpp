// The lid-driven cavity with buoyancy, in velocity, vorticity and temperature: Newton's method with a differentiated
// Jacobian, GMRES and geometric multigrid. docs/tutorials/cavity.md walks through it.

#include <cmath>
#include <optional>
#include <spargo/krylov/gmres.hpp>
#include <spargo/multigrid/geometric.hpp>
#include <spargo/nonlinear/newton.hpp>
#include <spargo/precond/ilu.hpp>
#include <string>

#include "cavity/problem.hpp"
#include "support/example.hpp"

namespace {

using Matrix = spargo::CrsMatrix<double>;

struct Settings {
  int size = 96;
  cavity::Physics physics{};
  std::optional<double> pseudo_time_step{};
  std::string vtk{};
};

/// Returns the least u on the vertical centre line.
double solve(const Settings& settings, example::Run& run) {
  const cavity::Grid grid({settings.size + 1, settings.size + 1}, {.unknowns = cavity::unknowns}, run.ranks());
  const auto gmres_with_multigrid = [&](const Matrix& J) {
    const auto ilu = [](const Matrix& level) { return spargo::Ilu(level); };
    return spargo::Fgmres(J, spargo::geometric_multigrid(grid, J, {.coarsest_rows = 400, .smoother = ilu}),
                          {.max_iterations = 50});
  };
  spargo::Newton newton(cavity::make_problem(grid, settings.physics), gmres_with_multigrid,
                        {.rtol = 1e-11,
                         .max_iterations = 200,
                         .loosest_linear_rtol = 1e-3,
                         .pseudo_time_step = settings.pseudo_time_step,
                         .monitor = run.monitor()});

  const cavity::Vector x(grid.layout(), grid.context());
  newton.problem().impose(x);
  const spargo::NonlinearResult result = newton.solve(x);
  if (!result.converged()) spargo::fail("{}", result.message());

  const double least_u = cavity::least_u(grid, x);
  run.report("unknowns", x.size());
  run.report(result.cost);
  run.report("least_u", least_u);
  if (!settings.vtk.empty()) cavity::write(settings.vtk, grid, settings.physics, x);
  return least_u;
}

void require_within_one_percent(double found, double published) {
  if (!(std::abs(found / published - 1) < 0.01)) spargo::fail("the least u is {}, not {}", found, published);
}

void test(example::Run& run) {
  run.say("A moving lid at Reynolds number 100, against Botella and Peyret");
  require_within_one_percent(solve({}, run), -0.21404);
  run.say("\nNatural convection at Rayleigh number 1000, against de Vahl Davis");
  const cavity::Physics heated{.reynolds = 1 / 0.71, .grashof = 1000 / 0.71, .prandtl = 0.71, .lid = 0};
  require_within_one_percent(solve({.size = 32, .physics = heated, .pseudo_time_step = 0.1}, run), -3.649);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  CLI::App app("Steady flow in a square cavity. Without arguments it tests itself.", "cavity");
  app.option_defaults()->always_capture_default();
  app.add_option("--size", settings.size, "The cells along each side; even")->check(CLI::Range(2, 20000));
  app.add_option("--reynolds", settings.physics.reynolds, "The Reynolds number")->check(CLI::PositiveNumber);
  app.add_option("--grashof", settings.physics.grashof, "The Grashof number");
  app.add_option("--prandtl", settings.physics.prandtl, "The Prandtl number")->check(CLI::PositiveNumber);
  app.add_option("--lid", settings.physics.lid, "The speed of the lid");
  app.add_option("--pseudo-time-step", settings.pseudo_time_step, "Follow the flow in time, from this first step");
  app.add_option("--vtk", settings.vtk, "The VTK file of the solution");
  return example::main(argc, argv, app, [&](example::Run& run) {
    if (run.is_self_test()) return test(run);
    if (settings.size % 2 != 0) spargo::fail("--size must be even, so that the centre line is a grid line");
    solve(settings, run);
  });
}
