// All solvers for real systems. No other file compiles them.

#include <spargo/runtime/methods.hpp>

template spargo::Registry<spargo::CrsMatrix<double>> spargo::standard_methods();
