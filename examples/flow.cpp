// Two-dimensional compressible flow, implicit in time: BDF2, Newton's method with a differentiated Jacobian, and GMRES
// with overlapping Schwarz and direct local solves. docs/tutorials/flow.md walks through it.

#include <algorithm>
#include <cmath>
#include <map>
#include <spargo/autodiff/element_assembler.hpp>
#include <spargo/autodiff/stencil.hpp>
#include <spargo/direct/direct.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/nonlinear/time_stepper.hpp>
#include <spargo/precond/schwarz.hpp>
#include <string>
#include <vector>

#include "flow/vortex.hpp"
#include "support/example.hpp"

namespace {

using Matrix = spargo::CrsMatrix<double>;

struct Settings {
  int size = 64;
  double end = 1.25;
  double cells_per_step = 0.5;
  int tile = 16;
  int overlap = 1;
  spargo::ReuseOptions reuse{.refresh = spargo::Refresh::automatic};
  std::string vtk{};
};

/// The face that follows each cell along an axis.
template <int Axis>
spargo::Elements<flow::Face<Axis>> faces(const flow::Grid& grid) {
  const auto cell = [](int distance) { return spargo::GridPoint{distance * (1 - Axis), distance * Axis, 0}; };
  return {{flow::side / grid.points(Axis)},
          spargo::stencil_unknowns(grid, {cell(-1), cell(0), cell(1), cell(2)}),
          spargo::stencil_unknowns(grid, {cell(0), cell(1)}),
          grid.context()};
}

/// Cuts this rank's box into tiles, which are solved directly.
spargo::SchwarzOptions<double> tiles(const flow::Grid& grid, const Settings& settings) {
  const spargo::GridBox box = grid.owned();
  const int across = spargo::divide_up(box.extent(0), settings.tile);
  const int up = spargo::divide_up(box.extent(1), settings.tile);
  std::vector<int> tile_of_cell;
  for (int j = 0; j < box.extent(1); ++j) {
    for (int i = 0; i < box.extent(0); ++i)
      tile_of_cell.push_back(j * up / box.extent(1) * across + i * across / box.extent(0));
  }
  return {.overlap = settings.overlap,
          .subdomains = std::max(1, across * up),
          .partition = to_device(grid.context(), "flow::tiles", tile_of_cell),
          .block_size = flow::unknowns,
          .local = [](const Matrix& blocks) { return spargo::Direct(blocks); }};
}

/// Returns the error at the end.
double simulate(const Settings& settings, example::Run& run) {
  const flow::Grid grid({settings.size, settings.size}, {.unknowns = flow::unknowns, .periodic = {true, true}},
                        run.ranks());
  const spargo::ElementAssembler<> euler(grid.layout(), {faces<0>(grid), faces<1>(grid)});
  const auto gmres_with_schwarz = [&](const Matrix& J) {
    return spargo::Fgmres(J, spargo::Schwarz(J, tiles(grid, settings)));
  };
  spargo::TimeStepper stepper(
      euler, gmres_with_schwarz,
      {.step = settings.cells_per_step * flow::side / settings.size,
       .newton = {.rtol = 1e-6, .max_iterations = 8, .linear_rtol = 1e-4, .reuse = settings.reuse}});

  const flow::Vector q = flow::vortex(grid, 0);
  const spargo::TimeResult result = stepper.advance(q, settings.end);
  if (!result.converged()) spargo::fail("{}", result.message());

  const double error = flow::error(grid, q, settings.end);
  run.report("unknowns", q.size());
  run.report("steps", result.steps);
  run.report("cuts", result.cuts);
  run.report(result.cost);
  run.report("error", error);
  if (!settings.vtk.empty()) flow::write(settings.vtk, grid, q);
  return error;
}

void test(example::Run& run) {
  const double coarse_error = simulate({.size = 24, .tile = 12}, run);
  const double order = std::log2(coarse_error / simulate({.size = 48, .tile = 12}, run));
  run.report("order", order);
  if (!(order > 1.8)) spargo::fail("the error falls with order {:.2f}, not 2", order);
}

}  // namespace

int main(int argc, char** argv) {
  using enum spargo::Refresh;
  const std::map<std::string, spargo::Refresh> policies = {
      {"always", always}, {"interval", interval}, {"per-solve", per_solve}, {"automatic", automatic}};
  Settings settings;
  CLI::App app("Carries an isentropic vortex across a periodic square. Without arguments it tests itself.", "flow");
  app.add_option_function<std::string>(
         "--refresh", [&](const std::string& word) { settings.reuse.refresh = policies.at(word); },
         "When the subdomains are factored again; automatic by default")
      ->check(CLI::IsMember(policies));
  app.option_defaults()->always_capture_default();
  app.add_option("--interval", settings.reuse.interval, "The Jacobians that one factorisation serves at an interval");
  app.add_option("--size", settings.size, "The cells along each side")->check(CLI::Range(4, 20000));
  app.add_option("--end", settings.end, "The final time; the vortex is back at 10");
  app.add_option("--cells-per-step", settings.cells_per_step, "How far the stream moves in one time step");
  app.add_option("--tile", settings.tile, "The most cells along each side of a subdomain")->check(CLI::Range(1, 20000));
  app.add_option("--overlap", settings.overlap, "The layers of the stencil that a subdomain takes in");
  app.add_option("--vtk", settings.vtk, "The VTK file of the final state");
  return example::main(argc, argv, app, [&](example::Run& run) {
    if (run.is_self_test()) return test(run);
    simulate(settings, run);
  });
}
