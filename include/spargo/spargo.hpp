#pragma once

// All of Spargo.

#include <spargo/autodiff/element_assembler.hpp>
#include <spargo/autodiff/stencil.hpp>
#include <spargo/dense/ghosted_vector.hpp>
#include <spargo/dense/multi_vector.hpp>
#include <spargo/gallery/beam.hpp>
#include <spargo/gallery/gallery.hpp>
#include <spargo/io/read.hpp>
#include <spargo/io/vtk.hpp>
#include <spargo/io/write.hpp>
#include <spargo/mpi/mpi.hpp>
#include <spargo/multigrid/geometric.hpp>
#include <spargo/multigrid/host_level.hpp>
#include <spargo/multigrid/multigrid.hpp>
#include <spargo/multigrid/near_null_space.hpp>
#include <spargo/nonlinear/anderson.hpp>
#include <spargo/nonlinear/lbfgs.hpp>
#include <spargo/nonlinear/newton.hpp>
#include <spargo/nonlinear/time_stepper.hpp>
#include <spargo/precond/block_jacobi.hpp>
#include <spargo/precond/line_solver.hpp>
#include <spargo/runtime/profile.hpp>
#include <spargo/runtime/registry.hpp>
#include <spargo/runtime/solve.hpp>
#include <spargo/sparse/block_matrix.hpp>
#include <spargo/sparse/connectivity.hpp>
#include <spargo/sparse/coo_assembler.hpp>
#include <spargo/sparse/dirichlet.hpp>
#include <spargo/sparse/kokkos_kernels.hpp>
#include <spargo/sparse/matrix_product.hpp>
#include <spargo/sparse/repartition.hpp>
#include <spargo/sparse/sliced_matrix.hpp>
#include <spargo/sparse/transpose.hpp>
#include <spargo/sparse/vector_assembler.hpp>
