// Stretches a neo-Hookean cube by 10% in Q2 or Q3 elements, without their matrices. docs/tutorials/solid.md explains
// it.
//
// solid/material.hpp has the equations, and solid/preconditioner.hpp builds the p-multigrid.

#include <algorithm>
#include <cmath>
#include <spargo/io/vtk.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/nonlinear/newton.hpp>
#include <string>
#include <vector>

#include "solid/preconditioner.hpp"
#include "support/example.hpp"

namespace {

using solid::Body;
using solid::Vector;

struct Settings {
  int degree = 2;
  int size = 8;
  solid::Material material;
  std::string vtk;
};

struct Equilibrium {
  Vector w;
  spargo::NonlinearResult newton;
  double seconds;  ///< of Newton, with the updates of the preconditioner but not its construction
};

template <int Degree>
Equilibrium solve(const Body<Degree>& body, const spargo::NewtonOptions& options) {
  const Vector w(body.layout(), body.context());
  const spargo::MatrixFree<double> J = body.jacobian(w);
  spargo::Newton newton(body, spargo::Cg(J, solid::p_multigrid(body)), options);
  body.context().fence();
  const Kokkos::Timer timer;
  const spargo::NonlinearResult result = newton.solve(w);
  if (!result.converged()) spargo::fail("{}", result.message());
  return {w, result, w.communicator().max(timer.seconds())};
}

/// The root mean square, over the nodes, of the distance from the manufactured solution.
template <int Degree>
double error(const Body<Degree>& body, const Vector& w) {
  const Vector positions = coordinates(body.nodes());
  const double* position = positions.data();
  const double* found = w.data();
  const double squares = spargo::sum_over_rows<double>(
      w, "solid::error", KOKKOS_LAMBDA(int i) {
        const double* x = position + i - i % 3;
        return spargo::squared_magnitude(found[i] - solid::manufactured_w(i % 3, x[0], x[1], x[2]));
      });
  return std::sqrt(3 * squares / static_cast<double>(w.size()));
}

template <int Degree>
void write_displacement(const std::string& path, const Body<Degree>& body, const Vector& w) {
  const solid::Nodes<Degree> nodes(body.mesh().size, w.communicator(), w.context(), /*has_clamps=*/true);
  const Vector everywhere(nodes.grid.layout(), w.context());
  interpolation(body.nodes(), nodes).apply(w, everywhere);
  const spargo::VtkMesh mesh = vtk_mesh(nodes.grid, nodes.map);
  std::vector<double> u = to_host(everywhere);
  for (std::size_t z = 2; z < u.size(); z += 3) u[z] += body.material().strain * mesh.points[z];
  spargo::write_vtk(path, mesh, {{"displacement", u, 3}});
}

template <int Degree>
void stretch(const Settings& settings, example::Run& run) {
  const Body<Degree> body(settings.size, settings.material, run.ranks(), {});
  const auto [w, newton, seconds] = solve(body, {.monitor = run.monitor()});
  run.report("unknowns", w.size());
  run.report("newton_steps", newton.iterations);
  run.report(newton.cost);
  run.report("unknowns_per_second", w.size() * newton.iterations / seconds);  // of one Newton step
  if (settings.material.is_manufactured) run.report("error", error(body, w));
  if (!settings.vtk.empty()) write_displacement(settings.vtk, body, w);
}

/// The product with the Jacobian at w, in the direction w, must be the central difference of the residual.
template <int Degree>
void check_jacobian(const Body<Degree>& body, const Vector& w) {
  constexpr double h = 1e-4;
  const Vector x(w.layout(), w.context());
  const Vector f(w.layout(), w.context());
  const Vector difference(w.layout(), w.context());
  body.jacobian(w).apply(w, difference);
  const double size = norm(difference);
  for (const double sign : {1, -1}) {
    scale(1 + sign * h, w, x);
    body.residual(x, f);
    axpy(-sign / (2 * h), f, difference);
  }
  if (!(norm(difference) < 1e-5 * size))
    spargo::fail("the Jacobian of Q{} is off by {:.1e}", Degree, norm(difference) / size);
}

template <int Degree>
void check_order(int coarse_size, example::Run& run) {
  std::vector<double> errors;
  for (const int size : {coarse_size, 2 * coarse_size}) {
    const Body<Degree> body(size, {.is_manufactured = true}, run.ranks(), {});
    const auto [w, newton, seconds] = solve(body, {.max_iterations = 7});
    errors.push_back(error(body, w));
    run.say("Q{} on {}^3 elements: {:5} unknowns, {} Newton steps, {} linear iterations, error {:.2e}", Degree, size,
            w.size(), newton.iterations, newton.cost.linear_iterations, errors.back());
    check_jacobian(body, w);
  }
  const double order = std::log2(errors[0] / errors[1]);
  run.say("Q{} converges with order {:.2f}", Degree, order);
  if (!(order > Degree + 0.75)) spargo::fail("Q{} converges with order {:.2f}, not {}", Degree, order, Degree + 1);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  CLI::App app("Stretches a neo-Hookean cube. Without arguments it checks the order of convergence.", "solid");
  app.option_defaults()->always_capture_default();
  app.add_option("--degree", settings.degree, "The degree of the elements")->check(CLI::Range(2, 3));
  app.add_option("--size", settings.size, "The elements along an edge")->check(CLI::Range(2, 250));
  app.add_option("--strain", settings.material.strain, "How far the clamps move apart")->check(CLI::Range(-0.5, 1.0));
  app.add_flag("--manufactured", settings.material.is_manufactured, "Add the forces of a known solution");
  app.add_option("--vtk", settings.vtk, "A file for the mesh and the displacement");

  return example::main(argc, argv, app, [&](example::Run& run) {
    if (!run.is_self_test()) return settings.degree == 2 ? stretch<2>(settings, run) : stretch<3>(settings, run);
    check_order<2>(4, run);
    check_order<3>(3, run);
  });
}
