#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <spargo/sparse/crs_matrix.hpp>
#include <utility>

#include "input.hpp"
#include "settings.hpp"

namespace program {

template <spargo::ScalarType Scalar>
struct System {
  spargo::CrsMatrix<Scalar> A;
  spargo::Vector<Scalar> b = {};
  int block_size = 1;
  spargo::Vector<double> coordinates = {};
};

/// Real numbers, moved between a real and a complex type.
template <class To, class From>
SPARGO_LAUNCHER spargo::Array<To> converted(const spargo::Context<>& context, const spargo::Array<From>& values) {
  const spargo::Array<To> result(context, "spargo::converted", values.size());
  const From* from = values.data();
  To* to = result.data();
  spargo::for_each(
      context, "spargo::convert", values.size(), KOKKOS_LAMBDA(std::int64_t k) { to[k] = Kokkos::real(from[k]); });
  return result;
}

template <class To, class From>
spargo::Vector<To> converted(const spargo::Vector<From>& x) {
  return {x.layout(), converted<To>(x.context(), x.values()), x.context()};
}

template <class Scalar>
System<Scalar> system_of(const spargo::gallery::Problem<>& problem, const Settings& settings) {
  const auto& [A, b, own_block_size, own_coordinates] = problem;
  const int block_size = settings.block_size.value_or(own_block_size);
  const auto coordinates = block_size == own_block_size ? own_coordinates : spargo::Vector<double>();
  if constexpr (std::same_as<Scalar, double>) {
    return {A, b, block_size, coordinates};
  } else {
    return {{A.pattern(), converted<Scalar>(A.context(), A.values())}, converted<Scalar>(b), block_size, coordinates};
  }
}

/// In a PETSc file the first vector is b. With a block size of 2 or 3, the second holds the nodes' coordinates.
template <class Scalar>
System<Scalar> system_of(const spargo::MatrixFile& file, const Settings& settings) {
  const int block_size = settings.block_size.value_or(1);
  System<Scalar> system{.A = file.matrix<Scalar>({}, block_size), .block_size = block_size};
  if (settings.info) return system;

  const spargo::Layout& rows = system.A.row_layout();
  const std::size_t vectors = file.vector_sizes().size();
  if (vectors > 0 && settings.rhs.empty()) {
    system.b = file.vector<Scalar>(rows, 0, system.A.context());
  } else {
    system.b = spargo::Vector<Scalar>(rows, system.A.context());
    spargo::fill(system.b, Scalar(1));
  }
  if (vectors > 1 && (block_size == 2 || block_size == 3)) {
    system.coordinates = file.vector<double>(rows, 1, system.A.context());
  }
  return system;
}

/// Takes the input over, so that its memory is free again during the solve. Collective.
template <class Scalar>
System<Scalar> make_system(Input& input, const Settings& settings) {
  const auto [file, problem, rhs, comments] = std::exchange(input, {});
  System<Scalar> system = file ? system_of<Scalar>(*file, settings) : system_of<Scalar>(*problem, settings);
  if (rhs) system.b = rhs->template vector<Scalar>(system.A.row_layout(), 0, system.A.context());
  return system;
}

}  // namespace program
