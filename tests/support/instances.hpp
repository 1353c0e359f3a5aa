#pragma once

#include <spargo/runtime/solve.hpp>

// `solve` and `Solver` for double are compiled once, in instances.cpp.

extern template spargo::SolveResult spargo::solve(const spargo::CrsMatrix<double>&, const spargo::Vector<double>&,
                                                  const spargo::Vector<double>&, const spargo::SolveOptions<double>&);
extern template class spargo::Solver<spargo::CrsMatrix<double>>;
