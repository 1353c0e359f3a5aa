#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/krylov/operator.hpp>
#include <vector>

#include "kernels.hpp"

namespace solid {

/// The solid in elements of one degree, without a matrix. It is a problem for `spargo::Newton`. Copies share it.
template <int Degree>
class Body {
 public:
  Body(int size, const Material& material, const spargo::Communicator& ranks, const spargo::Context<>& context)
      : Body(Mesh(size, ranks), Nodes<Degree>(size, ranks, context), material) {}

  [[nodiscard]] const Mesh& mesh() const { return mesh_; }
  [[nodiscard]] const Nodes<Degree>& nodes() const { return nodes_; }
  [[nodiscard]] const Material& material() const { return material_; }
  [[nodiscard]] const spargo::Context<>& context() const { return nodes_.grid.context(); }
  [[nodiscard]] const spargo::Layout& layout() const { return nodes_.grid.layout(); }
  /// The w of the last Jacobian.
  [[nodiscard]] const Vector& state() const { return state_; }

  void residual(const Vector& w, const Vector& f) const {
    compute_forces("solid::residual", Stress<Degree, false>{mesh_, material_}, doubles_, w);
    doubles_.assemble(f);
  }

  /// Stores the derivative of the flux at every Gauss point.
  spargo::MatrixFree<double> jacobian(const Vector& w) const {
    copy(w, state_);
    compute_forces("solid::linearize", Stress<Degree, true>{mesh_, material_, tangents_.data()}, doubles_, w);
    return product(doubles_);
  }

  /// The last Jacobian, whichever that is at the time of a product, for vectors in single precision.
  [[nodiscard]] spargo::MatrixFree<float> single_jacobian() const { return product(singles_); }

  void find_diagonal(const spargo::Vector<float>& diagonal) const {
    spargo::for_each_team(context(), "solid::diagonal", Batch<Degree, float>::shape(mesh_),
                          Diagonal<Degree>(tangents_.data(), singles_.contributions()));
    singles_.assemble(diagonal);
  }

 private:
  template <class Scalar>
  using Slots = high_order::ElementVectors<Scalar>;

  Body(const Mesh& mesh, const Nodes<Degree>& nodes, const Material& material)
      : Body(mesh, nodes, material, element_unknowns<lanes>(mesh, nodes)) {}

  Body(const Mesh& mesh, const Nodes<Degree>& nodes, const Material& material,
       const spargo::Array<GlobalIndex>& unknowns)
      : mesh_(mesh),
        nodes_(nodes),
        material_(material),
        halo_(layout(), layout().communicator().is_serial() ? std::vector<GlobalIndex>() : without_clamps(unknowns),
              context()),
        doubles_(halo_, unknowns, context()),
        singles_(halo_, unknowns, context()),
        tangents_(context(), "tangents", 15 * unknowns.size()),
        state_(layout(), context()) {}

  [[nodiscard]] std::vector<GlobalIndex> without_clamps(const spargo::Array<GlobalIndex>& unknowns) const {
    std::vector<GlobalIndex> list = to_host(context(), unknowns);
    std::erase(list, -1);
    return list;
  }

  template <class Scalar, class ToFlux>
  void compute_forces(const char* label, const ToFlux& to_flux, const Slots<Scalar>& slots,
                      const spargo::Vector<Scalar>& w) const {
    spargo::for_each_team(context(), label, Batch<Degree, Scalar>::shape(mesh_),
                          Forces<Degree, Scalar, ToFlux>{to_flux, slots.read(w), slots.contributions()});
  }

  template <class Scalar>
  [[nodiscard]] spargo::MatrixFree<Scalar> product(const Slots<Scalar>& slots) const {
    const auto apply = [body = *this, slots](const spargo::Vector<Scalar>& x, const spargo::Vector<Scalar>& y) {
      body.compute_forces("solid::product", TangentTimes<Degree>{body.tangents_.data()}, slots, x);
      slots.assemble(y);
    };
    return {layout(), apply, context()};
  }

  Mesh mesh_;
  Nodes<Degree> nodes_;
  Material material_;
  spargo::Halo<> halo_;
  Slots<double> doubles_;
  Slots<float> singles_;
  spargo::Array<float> tangents_;
  Vector state_;
};

}  // namespace solid
