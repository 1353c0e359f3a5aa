// The flow of an ice sheet over a bumpy bed: ISMIP-HOM experiment A. docs/tutorials/ice-sheet.md explains it.
//
// ice_sheet/physics.hpp has the equations; nothing there or here computes a derivative.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <spargo/autodiff/element_assembler.hpp>
#include <spargo/io/vtk.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/amg.hpp>
#include <spargo/nonlinear/newton.hpp>
#include <string>
#include <vector>

#include "ice_sheet/mesh.hpp"
#include "support/example.hpp"

namespace {

struct Flow {
  spargo::NonlinearResult newton;
  std::vector<double> velocity;                              ///< u and v at this rank's nodes, in m/year
  double least_u = std::numeric_limits<double>::infinity();  ///< at the surface
  double greatest_u = -least_u;
  int most_linear_iterations = 0;
};

Flow solve(const ice::Mesh& mesh, const spargo::NewtonOptions& options) {
  const spargo::Layout& layout = mesh.grid.layout();
  const spargo::Context<>& context = mesh.grid.context();
  const int height = mesh.slab.layers + 1;

  const spargo::WeakForm form{ice::FirstOrderFlow{mesh.slab, mesh.cells()}};
  const spargo::ElementAssembler<> equations(layout, {spargo::Elements(form, mesh.cell_unknowns(), context)});
  equations.fix(mesh.grounded_unknowns());

  const auto columns = spargo::regular_columns(layout.scaled(1, 2), height, spargo::NodeOrder::by_column, context);
  const spargo::AmgOptions<double> multigrid{
      .block_size = 2, .threshold = 0.5, .semicoarsening = mesh.slab.is_thin(), .columns = columns};
  const auto linear_solver = [&](const spargo::CrsMatrix<double>& J) {
    return spargo::Cg(J, spargo::Amg(J, multigrid));
  };
  const spargo::Vector<double> velocity(layout, context);
  Flow flow{spargo::Newton(equations, linear_solver, options).solve(velocity), {}};
  if (!flow.newton.converged()) spargo::fail("{}", flow.newton.message());

  scale(1000, velocity, velocity);
  flow.velocity = to_host(velocity);
  for (int node = height - 1; 2 * node < layout.local_size(); node += height) {
    flow.least_u = std::min(flow.least_u, flow.velocity[2 * node]);
    flow.greatest_u = std::max(flow.greatest_u, flow.velocity[2 * node]);
  }
  flow.least_u = layout.communicator().min(flow.least_u);
  flow.greatest_u = layout.communicator().max(flow.greatest_u);
  for (const spargo::NonlinearStep& step : flow.newton.steps)
    flow.most_linear_iterations = std::max(flow.most_linear_iterations, step.linear_iterations);
  return flow;
}

/// The highest order of convergence that three residuals in a row show, once they fall fast.
double convergence_order(const std::vector<spargo::NonlinearStep>& steps) {
  double order = 0;
  for (std::size_t k = 2; k < steps.size(); ++k) {
    const double before = steps[k - 1].residual_norm / steps[k - 2].residual_norm;
    const double after = steps[k].residual_norm / steps[k - 1].residual_norm;
    if (before < 0.1) order = std::max(order, std::log(after) / std::log(before));
  }
  return order;
}

void test(const example::Run& run) {
  const auto checked_flow = [&](const ice::Slab& slab) {
    Flow flow = solve({slab, run.ranks()}, {.linear_rtol = 1e-5});
    const double order = convergence_order(flow.newton.steps);
    run.say("{} km, {} x {} x {} cells, {:.0f}% afloat: u from {:.2f} to {:.2f}, order {:.1f}, at most {} iterations",
            slab.length, slab.size, slab.size, slab.layers, 100 * slab.floating, flow.least_u, flow.greatest_u, order,
            flow.most_linear_iterations);
    if (flow.most_linear_iterations > 20) spargo::fail("a Newton step took more than 20 linear iterations");
    if (order < 1.7) spargo::fail("Newton does not converge quadratically");
    return flow;
  };
  checked_flow({.length = 2, .size = 12, .layers = 10});
  checked_flow({.length = 80, .size = 16, .layers = 4, .floating = 0.3});

  // The results of PETSc's hydrostatic ice example on 80 x 80 x 16 cells, to which two coarse meshes are extrapolated.
  for (const auto [length, least, greatest] : {std::array{10.0, 12.23, 24.58}, std::array{80.0, 1.78, 88.6}}) {
    const Flow coarse = checked_flow({length, 12, 3});
    const Flow fine = checked_flow({length, 24, 6});
    const auto agrees = [](double on_coarse, double on_fine, double reference) {
      return std::abs((4 * on_fine - on_coarse) / 3 - reference) < 0.01 * reference;
    };
    if (!agrees(coarse.least_u, fine.least_u, least) || !agrees(coarse.greatest_u, fine.greatest_u, greatest))
      spargo::fail("at {} km the surface velocity should run from {} to {} m/year", length, least, greatest);
  }
}

}  // namespace

int main(int argc, char** argv) {
  ice::Slab slab;
  spargo::NewtonOptions options;
  std::string vtk;
  CLI::App app("First-order ice flow over a bumpy bed. Without arguments it tests itself.", "ice-sheet");
  app.option_defaults()->always_capture_default();
  app.add_option("--length", slab.length, "The side of the periodic square, in km")->check(CLI::PositiveNumber);
  app.add_option("--size", slab.size, "The columns along a side")->check(CLI::Range(2, 100000));
  app.add_option("--layers", slab.layers, "The cells of a column")->check(CLI::Range(1, 255));
  app.add_option("--floating", slab.floating, "The part of the length that floats")->check(CLI::Range(0.0, 1.0));
  app.add_option("--linear-rtol", options.linear_rtol, "A fixed tolerance for the linear solves");
  app.add_option("--vtk", vtk, "A file for the mesh and the velocity");

  return example::main(argc, argv, app, [&](example::Run& run) {
    if (run.is_self_test()) return test(run);
    options.monitor = run.monitor();
    const ice::Mesh mesh(slab, run.ranks());
    const Flow flow = solve(mesh, options);
    run.report("unknowns", mesh.grid.layout().size());
    run.report("surface_u_min", flow.least_u);
    run.report("surface_u_max", flow.greatest_u);
    run.report("newton_steps", flow.newton.iterations);
    run.report("most_linear_iterations", flow.most_linear_iterations);
    run.report(flow.newton.cost);
    if (!vtk.empty()) spargo::write_vtk(vtk, vtk_mesh(mesh.grid, slab), {{"velocity", flow.velocity, 2}});
  });
}
