#pragma once

#include <cstddef>
#include <spargo/krylov/conjugation.hpp>
#include <spargo/krylov/krylov_solver.hpp>
#include <vector>

namespace spargo {

/// Notay's flexible CG, which makes each direction conjugate to the latest `directions` ones. For a definite Hermitian
/// matrix, and a preconditioner that varies too much for `Cg`.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class Fcg : public detail::KrylovSolver<Fcg<Op, Preconditioner>, Op, Preconditioner> {
  using Base = detail::KrylovSolver<Fcg, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using Value = DoubleOf<Scalar>;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;
  static constexpr const char* label = "flexible CG";

 private:
  Reason iterate(const V& r, const V& x, detail::Progress<Scalar>& progress) const {
    const int most = this->options().directions;
    detail::Columns<Scalar> directions;  // the oldest first
    detail::Columns<Scalar> images_and_r = {r.data()};
    std::vector<double> curvatures;
    detail::Definiteness last;
    for (int slot = 0; !progress.is_over; slot = slot < most ? slot + 1 : 0) {
      const V p = this->work(2 * slot);
      const V q = this->work(2 * slot + 1);
      this->precondition(r, p);
      std::vector<Value> factors = detail::dots_with(images_and_r, p);
      const double rz = Kokkos::real(factors.back());
      factors.pop_back();
      for (std::size_t j = 0; j < factors.size(); ++j) factors[j] /= -curvatures[j];
      detail::combine_into(p, 1, directions, factors);

      this->matrix().apply(p, q);
      const auto line = detail::dots_with<Scalar>({q.data(), r.data()}, p);  // rz would overshoot near rounding error
      const double pq = Kokkos::real(line[0]);
      if (!last.accept(rz, pq, progress)) break;
      progress.step(detail::advance(conjugate(line[1]) / pq, p, q, x, r, progress.weights));

      directions.push_back(p.data());
      images_and_r.insert(images_and_r.end() - 1, q.data());
      curvatures.push_back(pq);
      if (std::ssize(directions) <= most) continue;
      directions.erase(directions.begin());
      images_and_r.erase(images_and_r.begin());
      curvatures.erase(curvatures.begin());
    }
    return progress.reason;
  }
};

SPARGO_KRYLOV_DEDUCTION(Fcg);

}  // namespace spargo
