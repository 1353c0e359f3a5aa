#pragma once

#include <Kokkos_Core.hpp>
#include <deque>
#include <span>
#include <spargo/krylov/conjugation.hpp>
#include <spargo/krylov/krylov_solver.hpp>
#include <spargo/krylov/replacement.hpp>
#include <utility>
#include <vector>

namespace spargo {
namespace detail {

/// All updates and sums of an iteration. The vectors are two chains, whose links are M and A in turn: r, u, w and, from
/// s = A p on, s, q, z. The next links of the first come from t = w - shift r, as m = M t and n = A m.
template <class Scalar>
struct PipelinedCgPass {
  using Step = MergedStep<DoubleOf<Scalar>>;
  Scalar *x, *r, *u, *w, *t;
  const Scalar *m, *n;
  RowWeights<Scalar> weights;
  Scalar *p = nullptr, *s = nullptr, *q = nullptr, *z = nullptr;
  bool moves = false;  ///< otherwise it only measures, and forms t
  RealOf<Scalar> alpha = 0;
  Scalar beta = 0;
  RealOf<Scalar> shift = 0;

  [[nodiscard]] bool is_plain() const { return moves && !weights.is_scaled; }

  KOKKOS_FORCEINLINE_FUNCTION typename Step::Sum operator()(int i) const {
    Scalar ri = r[i], ui = u[i], wi = w[i], pi = p[i], si = s[i];
    if (moves) {
      const Scalar qi = m[i] + shift * ui + beta * q[i];
      const Scalar zi = n[i] + shift * wi + beta * z[i];
      pi = ui + beta * pi;
      x[i] += alpha * pi;
      s[i] = si = wi + beta * si;
      r[i] = ri -= alpha * si;
      u[i] = ui -= alpha * qi;
      w[i] = wi -= alpha * zi;
      p[i] = pi;
      q[i] = qi;
      z[i] = zi;
    }
    t[i] = wi - shift * ri;
    return Step::terms(weights.square(i, ri), ri, ui, wi, pi, si);
  }
};

/// Pipelined CG that keeps each direction conjugate to the latest `Method::directions()` ones.
template <class Method, class Op, class Preconditioner>
class PipelinedCgSolver : public KrylovSolver<Method, Op, Preconditioner> {
  using Base = KrylovSolver<Method, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using Value = DoubleOf<Scalar>;
  using V = typename Op::vector_type;
  using Step = MergedStep<Value>;
  friend Base;

 public:
  using Base::Base;

 private:
  enum Link { p, s, q, z, links };
  static constexpr int other_vectors = 7;

  struct Direction {
    int slot = 0;
    double pq = 0;
  };
  using Directions = std::deque<Direction>;  ///< the oldest first

  Reason iterate(const V& r, const V& x, Progress<Scalar>& progress) const {
    const auto v = this->template work<other_vectors>();
    const V &u = v[0], &w = v[1], &t = v[2], &m = v[3], &n = v[4];
    Replacement replacement(r, x, v[5], v[6], progress);
    PipelinedCgPass<Scalar> pass{
        replacement.steps().data(), r.data(), u.data(), w.data(), t.data(), m.data(), n.data(), progress.weights};
    Directions kept(1);
    for (const Link unset : {p, s, q, z}) fill(link(kept[0], unset), 0);
    this->precondition_and_multiply(r, u, w);
    pass.shift = shift_from(r, u, w);

    Definiteness last;
    bool has_stepped = false;
    double variation = 0;
    for (std::vector<Value> sums = run(pass, false, kept, u);;) {
      r.communicator().sum_each_during(std::span(sums), [&] { this->precondition_and_multiply(t, m, n); });
      Step step(sums.data());
      if (std::exchange(has_stepped, false) && progress.step(step.norm)) break;
      const std::vector<Value> factors = factors_for(step, std::span(sums).last(2 * (kept.size() - 1)), kept);

      // With a fixed preconditioner, beta is the ratio of the last two conj(r)' u. One that varies spoils u quickly.
      if (pass.moves) variation += squared_magnitude(step.beta * (last.rz / step.ru) - 1.0);
      const bool has_drifted = pass.moves && !last.holds(step.ru, step.pq);
      if (!has_drifted) {
        if (!last.accept(step.ru, step.pq, progress)) break;
        pass.alpha = RealOf<Scalar>(step.alpha());
        pass.beta = turn(factors, kept);
        sums = run(pass, true, kept, u);
        has_stepped = true;
      }
      if (replacement.is_due(step.ru) || has_drifted || variation > 1) {
        replacement.replace(this->matrix());
        this->precondition_and_multiply(r, u, w);
        variation = 0;
        this->matrix().apply(link(kept.back(), p), link(kept.back(), s));
        this->precondition_and_multiply(link(kept.back(), s), link(kept.back(), q), link(kept.back(), z));
        sums = run(pass, false, kept, u);
      }
    }
    replacement.finish();
    return progress.reason;
  }

  /// Runs the pass on the newest direction. Returns this rank's part of its sums, then of conj(s)' u for each older
  /// direction, then of conj(p)' r.
  std::vector<Value> run(PipelinedCgPass<Scalar>& pass, bool moves, const Directions& kept, const V& u) const {
    pass.moves = moves;
    pass.p = link(kept.back(), p).data();
    pass.s = link(kept.back(), s).data();
    pass.q = link(kept.back(), q).data();
    pass.z = link(kept.back(), z).data();
    const auto sums = local_sums<typename Step::Sum>("spargo::pipelined_cg", moves ? 19 : 6, u, pass);
    std::vector<Value> all(std::begin(sums.value), std::end(sums.value));
    for (const Link which : {s, p}) {
      Columns<Scalar> older = columns(kept, which);
      older.pop_back();
      const auto dots = column_dots<Scalar, 1>(u.context(), u.local_size(), older, {which == s ? pass.u : pass.r});
      all.insert(all.end(), dots.begin(), dots.end());
    }
    return all;
  }

  /// The factors of the kept directions in the next one.
  static std::vector<Value> factors_for(Step& step, std::span<const Value> overlaps, Directions& kept) {
    kept.back().pq = step.last_pq;
    std::vector<Value> factors(kept.size(), step.beta);
    const std::size_t older = kept.size() - 1;
    for (std::size_t j = 0; j < older; ++j)
      factors[j] = step.conjugate_to(overlaps[j], kept[j].pq, overlaps[older + j]);
    return factors;
  }

  /// Makes room for the next direction, and leaves there what the pass must multiply by the beta that is returned.
  Scalar turn(const std::vector<Value>& factors, Directions& kept) const {
    const int most = static_cast<const Method&>(*this).directions();
    if (most == 1) return Scalar(factors[0]);
    const Direction next{(kept.back().slot + 1) % most};
    for (const Link which : {p, s, q, z}) combine_into(link(next, which), 0, columns(kept, which), factors);
    if (std::ssize(kept) == most) kept.pop_front();
    kept.push_back(next);
    return 1;
  }

  [[nodiscard]] V link(const Direction& direction, Link which) const {
    return this->work(other_vectors + links * direction.slot + which);
  }

  [[nodiscard]] Columns<Scalar> columns(const Directions& kept, Link which) const {
    Columns<Scalar> found;
    for (const Direction& direction : kept) found.push_back(link(direction, which).data());
    return found;
  }
};

}  // namespace detail

/// The CG of Ghysels and Vanroose, whose one reduction an iteration travels during the preconditioner and the product.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class PipelinedCg : public detail::PipelinedCgSolver<PipelinedCg<Op, Preconditioner>, Op, Preconditioner> {
 public:
  using detail::PipelinedCgSolver<PipelinedCg, Op, Preconditioner>::PipelinedCgSolver;
  static constexpr const char* label = "pipelined CG";

  /// How many directions it keeps.
  static int directions() { return 1; }
};

SPARGO_KRYLOV_DEDUCTION(PipelinedCg);

}  // namespace spargo
