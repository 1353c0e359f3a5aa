#pragma once

#include <spargo/runtime/registry.hpp>
#include <spargo/sparse/repartition.hpp>

#include "request.hpp"
#include "system.hpp"

namespace program {

template <class Scalar>
Outcome solve(const System<Scalar>& system, const spargo::Vector<Scalar>& x, const Request& request) {
  const auto solver =
      spargo::compose(system.A, request.options,
                      {.monitor = request.monitor, .block_size = system.block_size, .coordinates = system.coordinates});
  return {solver.solve(system.b, x), solver.describe()};
}

#ifdef SPARGO_HAS_METIS
template <class Scalar>
Outcome solve_repartitioned(const System<Scalar>& system, const spargo::Vector<Scalar>& x, const Request& request) {
  const spargo::Repartition partition(system.A, system.block_size);
  const auto forward = [&](const spargo::Vector<Scalar>& old) {
    spargo::Vector<Scalar> moved(partition.layout(), system.A.context());
    partition.forward(old, moved);
    return moved;
  };
  System<Scalar> moved{partition.forward(system.A), forward(system.b), system.block_size};
  if (system.coordinates.size() > 0) {
    moved.coordinates = converted<double>(forward(converted<Scalar>(system.coordinates)));
  }
  const spargo::Vector<Scalar> moved_x = forward(x);
  Outcome outcome = solve(moved, moved_x, request);
  partition.backward(moved_x, x);
  return outcome;
}
#endif

/// From a zero guess, with a fresh solver. All that is not iterating counts as set-up, and the times are those of the
/// slowest rank. Collective.
template <class Scalar>
Outcome timed_solve(const System<Scalar>& system, const spargo::Vector<Scalar>& x, const Request& request) {
  spargo::fill(x, Scalar(0));
  auto* solver = &solve<Scalar>;
#ifdef SPARGO_HAS_METIS
  if (request.repartition) solver = &solve_repartitioned<Scalar>;
#endif
  x.context().fence();
  const Stopwatch watch;
  Outcome outcome = solver(system, x, request);
  x.context().fence();
  const double total = x.communicator().max(watch.seconds());
  outcome.result.solve_seconds = x.communicator().max(outcome.result.solve_seconds);
  outcome.result.setup_seconds = total - outcome.result.solve_seconds;
  return outcome;
}

}  // namespace program
