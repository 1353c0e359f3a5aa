#pragma once

#include <filesystem>
#include <spargo/io/read.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/amg.hpp>

namespace ways_in {

/// Solves a definite symmetric system from a binary file of PETSc: the matrix, and then the right-hand side.
inline spargo::Vector<double> solve_petsc_dump(const std::filesystem::path& path) {
  const spargo::MatrixFile file(path);
  const auto A = file.matrix<double>();
  const auto b = file.vector<double>(A.row_layout());
  spargo::Vector<double> x(A.row_layout());

  const spargo::SolveResult result = spargo::Cg(A, spargo::Amg(A)).solve(b, x);
  if (!result.converged()) spargo::fail("{}", result.message());
  return x;
}

}  // namespace ways_in
