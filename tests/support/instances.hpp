#pragma once

#include <spargo/runtime/solve.hpp>

// `solve` for double is compiled once, in instances.cpp.

extern template spargo::SolveResult spargo::solve(const spargo::CrsMatrix<double>&, const spargo::Vector<double>&,
                                                  const spargo::Vector<double>&, const spargo::SolveOptions<double>&);
