#include <catch2/catch_test_macros.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/precond/factory.hpp>
#include <spargo/precond/jacobi.hpp>
#include <support/solving.hpp>

namespace precond_factory_tests {

using ErasedMatrix = spargo::CrsMatrix<double>;
using Erased = spargo::AnyPreconditioner<ErasedMatrix>;

/// No preconditioner, with the short cuts of `Amg`. It counts the calls of each.
struct ShortCutCounter {
  spargo::Vector<float> rounded;
  int plain = 0;
  int in_range = 0;
  int lent = 0;

  void apply(const spargo::Vector<double>& r, const spargo::Vector<double>& z) {
    ++plain;
    copy(r, z);
  }
  void apply_in_range(const spargo::Vector<double>& r, const spargo::Vector<double>& z) {
    ++in_range;
    copy(r, z);
  }
  const spargo::Vector<float>& direction(const spargo::Vector<double>& r) {
    ++lent;
    copy(r, rounded);
    return rounded;
  }
};

TEST_CASE("an erased preconditioner keeps the short cuts of the typed one", "[precond][ranks]") {
  const auto A = test::on_device(test::laplacian_1d(20));
  const auto b = test::on_device(test::random_vector<double>(20), A.row_layout());
  const spargo::Vector<double> x(A.row_layout());
  const Erased M = ShortCutCounter{spargo::Vector<float>(A.row_layout())};
  const ShortCutCounter& calls = *M.target<ShortCutCounter>();
  CHECK(M.target<spargo::Identity>() == nullptr);

  const spargo::SolveResult result = spargo::Cg(A, M).solve(b, x);
  CHECK(result.converged());
  CHECK(calls.lent >= result.iterations);
  CHECK(calls.plain + calls.in_range == 0);
  M.apply_in_range(b, x);
  CHECK(calls.in_range == 1);
  CHECK(Erased().direction(b).data() == b.data());
}

TEST_CASE("an erased preconditioner is updated, or made anew if it cannot be", "[precond][ranks]") {
  test::HostMatrix<> host = test::laplacian_1d(6);
  const auto A = test::on_device(host);
  const auto ones = test::on_device(std::vector<double>(6, 1), A.row_layout());
  const spargo::Vector<double> z(A.row_layout());
  const auto make_function = [](const ErasedMatrix& B) {
    return [jacobi = spargo::Jacobi(B)](const auto& r, const auto& y) { jacobi.apply(r, y); };
  };
  const std::vector<Erased> all = {spargo::Jacobi(A), Erased(make_function, A)};
  CHECK(all.front().describe().text == "Jacobi");
  host.scale(4);
  for (const Erased& M : all) {
    CHECK(test::whole(M.direction(ones)) == std::vector<double>(6, 0.5));
    M.update(test::on_device(host));
    M.apply(ones, z);
    CHECK(test::whole(z) == std::vector<double>(6, 0.125));
  }
}

}  // namespace precond_factory_tests
