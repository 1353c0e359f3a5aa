#include <support/instances.hpp>

template spargo::SolveResult spargo::solve(const spargo::CrsMatrix<double>&, const spargo::Vector<double>&,
                                           const spargo::Vector<double>&, const spargo::SolveOptions<double>&);
template class spargo::Solver<spargo::CrsMatrix<double>>;
