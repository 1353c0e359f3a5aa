#pragma once

#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/amg.hpp>
#include <vector>

namespace ways_in {

/// Solves a definite symmetric system whose compressed rows lie on the host and count from 0.
inline std::vector<double> solve_csr(const std::vector<int>& offsets, const std::vector<int>& columns,
                                     const std::vector<double>& values, const std::vector<double>& rhs) {
  const int n = static_cast<int>(rhs.size());
  const spargo::Context<> context;
  const spargo::CrsMatrix<double> A(n, n, to_device(context, "offsets", offsets),
                                    to_device(context, "columns", columns), to_device(context, "values", values));
  const spargo::Vector<double> b(n, to_device(context, "b", rhs)), x(n);

  const spargo::SolveResult result = spargo::Cg(A, spargo::Amg(A)).solve(b, x);
  if (!result.converged()) spargo::fail("{}", result.message());
  return to_host(x);
}

}  // namespace ways_in
