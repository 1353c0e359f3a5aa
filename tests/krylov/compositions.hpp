#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <spargo/precond/jacobi.hpp>
#include <string>
#include <vector>

#include "every_method.hpp"

namespace test {

enum class Helper : std::uint8_t { none, jacobi, amg };

/// A method and a kind of preconditioner, which are set up for each solve.
struct Composed {
  using V = spargo::Vector<double>;
  KrylovMethod<double> method;
  Helper helper;
  spargo::KrylovOptions options{};

  [[nodiscard]] ErasedPreconditioner<double> preconditioner(const spargo::CrsMatrix<double>& A) const {
    if (helper == Helper::amg) return float_cycle(A);
    if (helper == Helper::jacobi) return spargo::Jacobi(A);
    return spargo::Identity();
  }
  spargo::SolveResult operator()(const spargo::CrsMatrix<double>& A, const V& b, const V& x) const {
    return method.make(A, preconditioner(A), options)(b, x);
  }
};

/// Every method with each helper. Richardson needs one.
inline std::vector<Composed> compositions(const std::vector<Helper>& helpers) {
  std::vector<Composed> all;
  for (const KrylovMethod<double>& method : every_method<double>()) {
    for (const Helper helper : helpers) {
      if (method.family != Family::richardson || helper != Helper::none) all.push_back({method, helper});
    }
  }
  return all;
}

inline std::string words_for(const Composed& solver) {
  return fmt::format("{}, helper {}", solver.method.name, static_cast<int>(solver.helper));
}

}  // namespace test
