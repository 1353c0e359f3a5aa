#include "every_method.hpp"

#include <spargo/krylov/bicgstab.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/krylov/cr.hpp>
#include <spargo/krylov/fcg.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/krylov/minres.hpp>
#include <spargo/krylov/pipelined_bicgstab.hpp>
#include <spargo/krylov/pipelined_cg.hpp>
#include <spargo/krylov/pipelined_cr.hpp>
#include <spargo/krylov/pipelined_fcg.hpp>
#include <spargo/krylov/pipelined_fgmres.hpp>
#include <spargo/krylov/richardson.hpp>
#include <spargo/krylov/single_reduction_cg.hpp>

namespace test {
namespace {

template <template <class, class> class Method, class Scalar>
KrylovMethod<Scalar> erased_method(Family family) {
  using Solver = Method<spargo::CrsMatrix<Scalar>, ErasedPreconditioner<Scalar>>;
  using V = spargo::Vector<Scalar>;
  return {Solver::label, family,
          [](const spargo::CrsMatrix<Scalar>& A, const ErasedPreconditioner<Scalar>& M,
             const spargo::KrylovOptions& options) -> typename KrylovMethod<Scalar>::Solve {
            return [solver = Solver(A, M, options)](const V& b, const V& x) { return solver.solve(b, x); };
          }};
}

}  // namespace

template <class Scalar>
std::vector<KrylovMethod<Scalar>> every_method() {
  using namespace spargo;
  return {erased_method<Cg, Scalar>(Family::cg),
          erased_method<Fcg, Scalar>(Family::cg),
          erased_method<SingleReductionCg, Scalar>(Family::cg),
          erased_method<PipelinedCg, Scalar>(Family::cg),
          erased_method<PipelinedFcg, Scalar>(Family::cg),
          erased_method<Minres, Scalar>(Family::minres),
          erased_method<Cr, Scalar>(Family::minres),
          erased_method<PipelinedCr, Scalar>(Family::minres),
          erased_method<Gmres, Scalar>(Family::gmres),
          erased_method<Fgmres, Scalar>(Family::gmres),
          erased_method<PipelinedFgmres, Scalar>(Family::gmres),
          erased_method<Bicgstab, Scalar>(Family::bicgstab),
          erased_method<PipelinedBicgstab, Scalar>(Family::bicgstab),
          erased_method<Richardson, Scalar>(Family::richardson)};
}

template std::vector<KrylovMethod<double>> every_method();
template std::vector<KrylovMethod<Kokkos::complex<double>>> every_method();

}  // namespace test
