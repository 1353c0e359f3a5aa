#include <spargo/multigrid/amg.hpp>

#include "every_method.hpp"

test::ErasedPreconditioner<double> test::float_cycle(const spargo::CrsMatrix<double>& A) {
  using V = spargo::Vector<double>;
  return [amg = spargo::Amg(A)](const V& r, const V& z) { amg.apply_in_range(r, z); };
}
