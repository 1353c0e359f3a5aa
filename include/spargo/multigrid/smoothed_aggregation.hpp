#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <spargo/multigrid/amg_options.hpp>
#include <spargo/multigrid/coarsening.hpp>
#include <spargo/multigrid/polynomial_level.hpp>
#include <spargo/multigrid/prolongator.hpp>
#include <utility>

namespace spargo::detail {

/// Smoothed aggregation for a matrix whose smooth errors are locally constant.
template <class Matrix, class CycleScalar>
class SmoothedAggregation final : public Coarsening<Matrix, CycleScalar> {
  using Base = Coarsening<Matrix, CycleScalar>;
  using Step = typename Base::Step;
  using Options = AmgOptions<typename Matrix::scalar_type, typename Matrix::device_type>;

 public:
  SmoothedAggregation(Options options, bool is_symmetric) : options_(std::move(options)), is_symmetric_(is_symmetric) {}

  std::optional<Step> next(const Matrix& A, const typename Base::Summary& summary) override {
    const auto graph = strong_graph(A, summary, threshold(), !is_symmetric_);
    const auto aggregates = aggregate(graph, std::max(options_.least_rows_per_rank, options_.coarsest_rows + 1));
    const GlobalIndex count = aggregates.coarse.layout().size();
    Step step{std::make_shared<PolynomialLevel<Matrix, CycleScalar>>(A, smoother()), std::nullopt, 1, true};
    if (count > 0 && 10 * count <= 9 * A.rows()) {
      step.prolongator = smoothed_prolongator<typename Step::Transfer>(graph, aggregates, damping());
      if (depth_ >= tune("NSR", is_symmetric_ ? 99 : 0))
        step.test_space = piecewise_constant<typename Step::Transfer>(A.context(), A.row_layout(), aggregates);
    }
    step.correction_weight = tune("OC", is_symmetric_ ? 1.2 : 1);
    ++depth_;
    return step;
  }

 private:
  [[nodiscard]] double threshold() const {
    return options_.threshold.value_or(!is_symmetric_ ? tune(depth_ == 0 ? "TN" : "TN1", 0.1)
                                       : depth_ == 0  ? tune("T0", 0.4)
                                                      : tune("T1", 0.35));
  }
  [[nodiscard]] double damping() const {
    return is_symmetric_ ? (depth_ == 0 ? tune("W0", 0.72) : tune("W1", 0.8)) : tune(depth_ == 0 ? "WN" : "WN1", 0.75);
  }
  [[nodiscard]] Polynomial smoother() const {
    const int degree = options_.smoother_degree.value_or(static_cast<int>(depth_ == 0   ? tune("D0", 2)
                                                                          : depth_ == 1 ? tune("D1", 2)
                                                                                        : tune("D2", 3)));
    return is_symmetric_ ? Polynomial::chebyshev(degree) : Polynomial::jacobi(degree);
  }

  Options options_;
  bool is_symmetric_;
  int depth_ = 0;
};

}  // namespace spargo::detail
