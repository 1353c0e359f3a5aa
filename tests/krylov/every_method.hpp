#pragma once

#include <functional>
#include <spargo/krylov/options.hpp>
#include <spargo/krylov/result.hpp>
#include <spargo/precond/factory.hpp>
#include <string>
#include <vector>

// Every Krylov method behind one signature. They are compiled once, in every_method.cpp.

namespace test {

/// Methods that have the same iterates in exact arithmetic, with a fixed preconditioner.
enum class Family { cg, minres, gmres, bicgstab, richardson };

template <class Scalar>
using ErasedPreconditioner = spargo::AnyPreconditioner<spargo::CrsMatrix<Scalar>>;

template <class Scalar>
struct KrylovMethod {
  using V = spargo::Vector<Scalar>;
  using Solve = std::function<spargo::SolveResult(const V& b, const V& x)>;
  std::string name;
  Family family;
  Solve (*make)(const spargo::CrsMatrix<Scalar>&, const ErasedPreconditioner<Scalar>&, const spargo::KrylovOptions&);

  [[nodiscard]] bool needs_symmetry() const { return family == Family::cg || family == Family::minres; }
};

template <class Scalar>
std::vector<KrylovMethod<Scalar>> every_method();

/// `Amg` as a Krylov method calls it.
ErasedPreconditioner<double> float_cycle(const spargo::CrsMatrix<double>& A);

}  // namespace test
