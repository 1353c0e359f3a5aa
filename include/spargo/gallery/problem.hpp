#pragma once

#include <spargo/dense/vector.hpp>
#include <spargo/sparse/crs_matrix.hpp>

namespace spargo::gallery {

/// A system A x = b. It is the same on any number of threads and ranks.
template <DeviceType Device = DefaultDevice>
struct Problem {
  CrsMatrix<double, Device> A;  ///< each row is sorted by its local column numbers
  Vector<double, Device> b;     ///< pseudo-random, in [0, 1)
  int block_size = 1;           ///< the unknowns of a node
  /// For elasticity, x, y and z of each node, on the row layout of A. Otherwise empty.
  Vector<double, Device> coordinates = {};
};

}  // namespace spargo::gallery
