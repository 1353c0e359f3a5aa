#pragma once

#include <spargo/multigrid/amg.hpp>
#include <spargo/multigrid/multigrid.hpp>

#include "laplace.hpp"

namespace high_order {

/// Takes vectors in double precision and cycles in single.
using Preconditioner = spargo::Multigrid<double, float>;

/// Adds the levels from `Degree` down to 1.
template <int Degree>
void add_levels(Preconditioner& multigrid, const Laplace<Degree, float>& A) {
  const Mesh& mesh = A.space().mesh();
  const spargo::Communicator& communicator = A.row_layout().communicator();
  if constexpr (Degree == 1) {
    const spargo::CrsMatrix<double> matrix = Laplace<1, double>(mesh, communicator, A.context()).matrix();
    multigrid.add_level(matrix, spargo::Amg(matrix));
  } else {
    using Vector = spargo::Vector<float>;
    const Laplace<Degree - 1, float> coarse(mesh, communicator, A.context());
    const Embedding<Degree - 1, Degree, float> table;
    multigrid.add_level(A, A.diagonal(), {.degree = 2});
    multigrid.add_transfer(
        [=](const Vector& from, const Vector& to) { prolong(coarse.space(), A.space(), table, from, to); },
        [=](const Vector& from, const Vector& to) { restrict_to(coarse.space(), A.space(), table, from, to); });
    add_levels(multigrid, coarse);
  }
}

/// p-multigrid: matrix-free down to degree 2, and then algebraic multigrid on the matrix of degree 1.
template <int Degree>
Preconditioner p_multigrid(const Mesh& mesh, const spargo::Communicator& communicator,
                           const spargo::Context<>& context) {
  Preconditioner multigrid;
  add_levels(multigrid, Laplace<Degree, float>(mesh, communicator, context));
  return multigrid;
}

}  // namespace high_order
