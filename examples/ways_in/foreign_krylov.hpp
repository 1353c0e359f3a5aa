#pragma once

#include <Kokkos_Core.hpp>
#include <functional>
#include <spargo/multigrid/amg.hpp>
#include <stdexcept>

/// Stands for someone else's library, which knows views and functions, and nothing of Spargo.
namespace foreign {

using View = Kokkos::View<double*>;
using Function = std::function<void(const View& in, const View& out)>;

SPARGO_LAUNCHER inline double dot(const View& x, const View& y) {
  double result = 0;
  Kokkos::parallel_reduce(
      "foreign::dot", x.size(), KOKKOS_LAMBDA(int i, double& sum) { sum += x(i) * y(i); }, result);
  return result;
}

SPARGO_LAUNCHER inline void axpby(double a, const View& x, double b, const View& y) {
  Kokkos::parallel_for(
      "foreign::axpby", x.size(), KOKKOS_LAMBDA(int i) { y(i) = a * x(i) + b * y(i); });
}

/// Textbook conjugate gradients from x = 0, to a relative residual of 1e-8. Returns the iterations.
inline int cg(const Function& multiply, const Function& precondition, const View& b, const View& x) {
  const View r("r", b.size()), z("z", b.size()), p("p", b.size()), q("q", b.size());
  Kokkos::deep_copy(x, 0.0);
  Kokkos::deep_copy(r, b);
  const double target = 1e-16 * dot(b, b);
  double last_rz = 1;
  for (int iteration = 0; iteration < 1000; ++iteration) {
    if (dot(r, r) <= target) return iteration;
    precondition(r, z);
    const double rz = dot(r, z);
    axpby(1, z, rz / last_rz, p);
    multiply(p, q);
    const double alpha = rz / dot(p, q);
    axpby(alpha, p, 1, x);
    axpby(-alpha, q, 1, r);
    last_rz = rz;
  }
  throw std::runtime_error("foreign::cg does not converge");
}

}  // namespace foreign

namespace ways_in {

/// Lends Spargo's multigrid to that loop. Returns the iterations.
inline int solve_with_foreign_cg(const spargo::CrsMatrix<double>& A, const foreign::View& b, const foreign::View& x) {
  const spargo::Amg amg(A);
  const auto wrap = [&](const foreign::View& view) { return spargo::Vector<double>(view, A.context()); };
  const auto multiply = [&](const foreign::View& p, const foreign::View& q) { A.apply(wrap(p), wrap(q)); };
  const auto precondition = [&](const foreign::View& r, const foreign::View& z) { amg.apply(wrap(r), wrap(z)); };
  return foreign::cg(multiply, precondition, b, x);
}

}  // namespace ways_in
