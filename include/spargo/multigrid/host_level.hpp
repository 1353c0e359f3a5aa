#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/multigrid/amg.hpp>
#include <string>
#include <type_traits>
#include <utility>

namespace spargo {

/// Runs a preconditioner on a host copy of a matrix, moving the vectors there and back. Collective.
template <CrsMatrixType Matrix, DeviceType Host, class Make>
class OnHost {
  using Scalar = typename Matrix::scalar_type;
  using HostMatrix = CrsMatrix<Scalar, Host, typename Matrix::index_type, typename Matrix::offset_type>;

 public:
  using vector_type = typename Matrix::vector_type;

  /// `make` is a function from the host matrix to the preconditioner.
  OnHost(const Matrix& A, const Make& make)
      : context_(A.context()),
        guard_(A.pattern()),
        A_(mirror(A)),
        r_(A.row_layout(), host_),
        z_(A.row_layout(), host_),
        inner_(make, A_) {}

  void update(const Matrix& A) {
    guard_.require_same(A.pattern(), "OnHost");
    move(A.values(), A_.values());
    inner_.update(A_);
  }

  void apply(const vector_type& r, const vector_type& z) const {
    require_layout(r.layout(), r_.layout(), "r");
    require_layout(z.layout(), z_.layout(), "z");
    move(r.values(), r_.values());
    inner_.apply(r_, z_);
    move(z_.values(), z.values());
  }

  [[nodiscard]] std::string name() const { return fmt::format("{} on {}", inner_.name(), host_.space().name()); }

 private:
  template <class T, class From, class To>
  void move(const Array<T, From>& from, const Array<T, To>& to) const {
    host_.fence();
    detail::copy_bytes<typename To::memory_space, typename From::memory_space>(context_.space(), to.data(), from.data(),
                                                                               from.size() * sizeof(T));
    context_.fence();
  }

  template <class T>
  [[nodiscard]] Array<T, Host> mirror(const Array<T, typename Matrix::device_type>& array) const {
    const Array<T, Host> copy(host_, "spargo::on_host", array.size());
    move(array, copy);
    return copy;
  }

  [[nodiscard]] HostMatrix mirror(const Matrix& A) const {
    const Halo<Host> halo = A.halo().communicates() ? Halo<Host>(A.column_layout(), A.halo().ghosts(), host_)
                                                    : Halo<Host>(A.column_layout());
    return {{host_, A.row_layout(), halo, mirror(A.offsets()), mirror(A.indices()), A.pattern().longest_row},
            mirror(A.values())};
  }

  Context<typename Matrix::device_type> context_;
  Context<Host> host_;
  detail::PatternGuard guard_;
  HostMatrix A_;
  Vector<Scalar, Host> r_, z_;
  AnyPreconditioner<HostMatrix> inner_;
};

namespace detail {

struct MakeAmg {
  template <CrsMatrixType Matrix>
  Amg<Matrix> operator()(const Matrix& A) const {
    return Amg<Matrix>(A);
  }
};

template <class Host, class Make>
struct MakeOnHost {
  Make make;

  template <CrsMatrixType Matrix>
  OnHost<Matrix, Host, Make> operator()(const Matrix& A) const {
    return {A, make};
  }
};

}  // namespace detail

/// A factory for `AmgOptions::bottom` that moves the small levels to a host execution space. `make` is a function from
/// the host matrix to its solver; the default goes on with `Amg`.
template <class Space = Kokkos::DefaultHostExecutionSpace, class Make = detail::MakeAmg>
requires(Kokkos::is_execution_space_v<Space> && !is_gpu<typename Space::device_type>)
    detail::MakeOnHost<typename Space::device_type, Make> on_host(Make make = {}) {
  return {std::move(make)};
}

}  // namespace spargo
