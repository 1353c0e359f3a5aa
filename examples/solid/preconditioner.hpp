#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/autodiff/element_assembler.hpp>
#include <spargo/autodiff/hexahedron.hpp>
#include <spargo/multigrid/amg.hpp>
#include <spargo/multigrid/multigrid.hpp>
#include <spargo/multigrid/near_null_space.hpp>

#include "body.hpp"

namespace solid {

/// Takes vectors in double precision and cycles in single.
using Preconditioner = spargo::Multigrid<double, float>;

/// The same solid in trilinear elements, as a `spargo::WeakForm`.
struct TrilinearSolid {
  static constexpr int components = 3;
  static constexpr int points = 8;
  Mesh mesh;
  Material material;

  [[nodiscard]] KOKKOS_FUNCTION spargo::BasisPoint<8, 3> geometry(int element, int q) const {
    double corners[8][3];
    for (int a = 0; a < 8; ++a) {
      const Cell corner = digits(a, 2);
      const Point x = mesh.map(element, {1.0 * corner[0], 1.0 * corner[1], 1.0 * corner[2]}).x;
      for (int d = 0; d < 3; ++d) corners[a][d] = x[d];
    }
    return spargo::hexahedron_point(corners, q);
  }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void flux(const spargo::BasisPoint<8, 3>& /*point*/, const T (&grad_w)[3][3],
                                        T (&P)[3][3]) const {
    material.stress(grad_w, P);
  }
};

/// Adds the level of `body`, which must have a Jacobian, and all those below it. An update hands its w down.
template <int Degree>
void add_levels(Preconditioner& multigrid, const Body<Degree>& body) {
  const spargo::Communicator& ranks = body.layout().communicator();
  const auto now_and_on_update = [&](const auto& refresh) {
    refresh();
    multigrid.on_update(refresh);
  };
  const spargo::Vector<float> diagonal(body.layout(), body.context());
  now_and_on_update([=] { body.find_diagonal(diagonal); });
  multigrid.add_level(body.single_jacobian(), diagonal, {.degree = 2});

  const Nodes<Degree - 1> nodes(body.mesh().size, ranks, body.context());
  const Vector w(nodes.grid.layout(), body.context());
  multigrid.add_transfer(interpolation(nodes, body.nodes()));
  now_and_on_update([=, down = interpolation(body.nodes(), nodes)] { down.apply(body.state(), w); });

  if constexpr (Degree > 2) {
    const Body<Degree - 1> coarse(body.mesh().size, body.material(), ranks, body.context());
    now_and_on_update([=] { coarse.jacobian(w); });
    add_levels(multigrid, coarse);
  } else {
    const spargo::Elements cells(spargo::WeakForm{TrilinearSolid{body.mesh(), body.material()}},
                                 element_unknowns<1>(body.mesh(), nodes, true), body.context());
    const spargo::ElementAssembler<> assembler(w.layout(), {cells});
    const Matrix& J = assembler.jacobian(w);
    multigrid.on_update([=] { assembler.jacobian(w); });
    multigrid.add_level(J, spargo::Amg(J, {.block_size = 3, .near_null_space = rigid_body_modes(coordinates(nodes))}));
  }
}

/// p-multigrid: matrix-free down to degree 2, and then algebraic multigrid on the matrix of degree 1.
template <int Degree>
Preconditioner p_multigrid(const Body<Degree>& body) {
  Preconditioner multigrid;
  add_levels(multigrid, body);
  return multigrid;
}

}  // namespace solid
