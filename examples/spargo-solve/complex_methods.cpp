// All solvers for complex systems. No other file compiles them.

#include <spargo/runtime/methods.hpp>

template spargo::Registry<spargo::CrsMatrix<Kokkos::complex<double>>> spargo::standard_methods();
