#include <spargo/dense/vector.hpp>

int main() {
  Kokkos::ScopeGuard guard;
  spargo::Vector<double> x(4);
  spargo::fill(x, 2.0);
  return spargo::norm(x) == 4.0 ? 0 : 1;
}
