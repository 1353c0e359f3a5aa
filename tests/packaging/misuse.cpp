// Does not compile. Each mistake should get a short message, from the concept that is named beside it.

#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/amg.hpp>

using Matrix = spargo::CrsMatrix<double>;
struct Empty {};

spargo::Vector<int>* integers;                                    // ScalarType
spargo::CrsMatrix<double, Kokkos::HostSpace>* on_a_memory_space;  // DeviceType
spargo::CrsMatrix<double, spargo::DefaultDevice, short>* narrow;  // IndexType
spargo::Cg<Empty>* without_operator;                              // Operator
spargo::Cg<Matrix, Empty>* without_preconditioner;                // PreconditionerFor
spargo::Amg<spargo::MatrixFree<double>>* without_entries;         // CrsMatrixType
