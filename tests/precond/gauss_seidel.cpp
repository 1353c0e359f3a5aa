#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <precond/factor_reference.hpp>
#include <spargo/precond/gauss_seidel.hpp>
#include <support/allocations.hpp>
#include <vector>

namespace precond_gauss_seidel_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::GaussSeidelOptions;
using test::Complex;
using test::HostMatrix;

/// The textbook's sweeps, in place. Other ranks' unknowns keep the values that they had before the sweep.
class ReferenceSor {
 public:
  ReferenceSor(const HostMatrix<Complex>& A, const test::Layout& layout, const GaussSeidelOptions& options)
      : A_(A), own_(test::own_blocks(A, layout)), options_(options) {
    for (int i = 0; i < A.size() && options.l1; ++i) {
      double outside = 0;
      for (const auto& [j, value] : A.rows[i]) outside += own_.rows[i].contains(j) ? 0 : spargo::magnitude(value);
      own_(i, i) += outside * spargo::phase(own_(i, i));
    }
  }

  [[nodiscard]] std::vector<Complex> improved(const std::vector<Complex>& b, std::vector<Complex> x) const {
    const int size = options_.block_size;
    const std::vector<int> order = test::visiting_order(own_, size, options_.multicolour);
    for (int sweep = 0; sweep < options_.sweeps; ++sweep) {
      std::vector<Complex> local_b = own_ * x;
      const std::vector<Complex> Ax = A_ * x;
      for (int i = 0; i < A_.size(); ++i) local_b[i] += b[i] - Ax[i];
      for (int k = 0; k < A_.size(); k += size) relax(order[k], local_b, x);
      for (int k = A_.size() - size; k >= 0 && options_.symmetric; k -= size) relax(order[k], local_b, x);
    }
    return x;
  }

 private:
  void relax(int first, const std::vector<Complex>& b, std::vector<Complex>& x) const {
    const int size = options_.block_size;
    HostMatrix<Complex> block(size);
    std::vector<Complex> r(b.begin() + first, b.begin() + first + size);
    for (int i = 0; i < size; ++i) {
      for (const auto& [j, value] : own_.rows[first + i]) {
        r[i] -= value * x[j];
        if (j >= first && j < first + size) block(i, j - first) = value;
      }
    }
    const auto step = test::reference_ilu(block, r, test::visiting_order(block, 1, false), size);
    for (int i = 0; i < size; ++i) x[first + i] += options_.weight * step[i];
  }

  HostMatrix<Complex> A_, own_;
  GaussSeidelOptions options_;
};

TEST_CASE("Gauss-Seidel and SOR are the textbook's, in every variant", "[precond][ranks]") {
  const int variant = GENERATE(range(0, 32));
  const GaussSeidelOptions options{.sweeps = 1 + variant % 3,
                                   .weight = (variant & 1) != 0 ? 1.3 : 1.0,
                                   .symmetric = (variant & 2) != 0,
                                   .multicolour = (variant & 4) != 0,
                                   .l1 = (variant & 8) != 0,
                                   .block_size = (variant & 16) != 0 ? 3 : 1};
  const auto A = test::scattered_matrix<Complex>(60);
  const test::Layout layout = test::spread(60, 3);
  const auto b = test::random_vector<Complex>(60, 1);
  const auto guess = test::random_vector<Complex>(60, 2);
  const ReferenceSor reference(A, layout, options);
  const spargo::GaussSeidel sor(test::on_device(A, layout, layout), options);
  CAPTURE(variant, sor.name());
  CHECK(test::relative_error(test::applied(sor, b, layout), reference.improved(b, std::vector<Complex>(60))) < 1e-13);
  const auto x = test::on_device(guess, layout);
  sor.improve(test::on_device(b, layout), x);
  CHECK(test::relative_error(test::whole(x), reference.improved(b, guess)) < 1e-13);
}

TEST_CASE("Gauss-Seidel follows an update and allocates nothing in a sweep", "[precond][ranks]") {
  const int n = GENERATE(1, 40);
  auto A = test::scattered_matrix<Complex>(n);
  const test::Layout layout = test::spread(n);
  const GaussSeidelOptions options{.sweeps = 2, .weight = 0.8};
  spargo::GaussSeidel sor(test::on_device(A), options);
  const spargo::GaussSeidel shared = sor;
  A.scale(1000);
  sor.update(test::on_device(A));
  const auto b = test::random_vector<Complex>(n);
  const auto r = test::on_device(b, layout);
  const spargo::Vector<Complex> z(layout);
  CHECK(test::allocations_during([&] { shared.apply(r, z); }) == 0);
  CHECK(test::relative_error(test::whole(z), ReferenceSor(A, layout, options).improved(b, std::vector<Complex>(n))) <
        1e-13);
}

TEST_CASE("Gauss-Seidel refuses what it cannot relax, on every rank", "[precond][ranks]") {
  auto A = test::laplacian_1d<Complex>(24);
  spargo::GaussSeidel sor(test::on_device(A));
  CHECK_THROWS_WITH(spargo::GaussSeidel(test::on_device(A), {.weight = 2}), ContainsSubstring("between 0 and 2"));
  CHECK_THROWS_WITH(spargo::GaussSeidel(test::on_device(A), {.sweeps = 0}), ContainsSubstring("at least 1"));
  const spargo::Vector<Complex> z(test::spread(24));
  CHECK_THROWS_WITH(sor.apply(z, z), ContainsSubstring("different"));
  A.rows[21].erase(21);
  CHECK_THROWS_WITH(sor.update(test::on_device(A)), ContainsSubstring("pattern"));
  CHECK_THROWS_WITH(spargo::GaussSeidel(test::on_device(A)), ContainsSubstring("zero diagonal in global row 21"));
}

}  // namespace precond_gauss_seidel_tests
