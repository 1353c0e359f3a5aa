// The standard methods are compiled once, for spargo-solve, and programs/spargo-solve.sh runs each of them.

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <optional>
#include <spargo/krylov/cg.hpp>
#include <spargo/precond/jacobi.hpp>
#include <spargo/runtime/krylov_pair.hpp>
#include <spargo/runtime/registry.hpp>
#include <string>
#include <support/solving.hpp>
#include <vector>

namespace runtime_registry_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::OptionList;

using Registered = spargo::CrsMatrix<double>;

enum class ProbeMode { plain, fancy };
constexpr auto words(ProbeMode /*type*/) { return std::array{"plain", "fancy"}; }

struct ProbeLimits {
  std::optional<int> most{};

  template <class List>
  void fields(List& list) {
    list("most", most, "The limit");
  }
};

struct ProbeOptions {
  int block_size = 1;
  bool is_on = false;
  ProbeMode mode = ProbeMode::plain;
  std::vector<int> sizes{};
  ProbeLimits limits{};
  std::vector<spargo::FactoryFor<Registered>> stages{};
  spargo::FactoryFor<Registered> pc{};

  template <class List>
  void fields(List& list) {
    list("block-size", block_size, "The unknowns of a node");
    list("on", is_on, "A switch");
    list("mode", mode, "A choice");
    list("sizes", sizes, "A list");
    list("limits", limits, "");
    list("stage", stages, "Inner methods");
    list("pc", pc, "A method for the same matrix");
  }
};

/// CG, Jacobi, and a user's preconditioner without `update`, which leaves its options in `seen`.
spargo::Registry<Registered> small_registry(ProbeOptions* seen = nullptr) {
  spargo::Registry<Registered> registry;
  registry.add_krylov<spargo::Cg>("cg", "Conjugate gradients");
  registry.add("jacobi", "The diagonal", [](const Registered& A) { return spargo::Jacobi(A); });
  registry.add<ProbeOptions>("probe", "Of the user", [seen](const Registered& /*A*/, const ProbeOptions& options) {
    *seen = options;
    return [](const auto& r, const auto& z) { copy(r, z); };
  });
  return registry;
}

std::string nested_cg(int depth) {
  std::string text;
  for (std::string name = "pc"; --depth > 0; name += ".pc")
    text += fmt::format("--{0} cg --{0}.max-iterations 1 ", name);
  return text;
}

TEST_CASE("a composed solver takes the steps of the typed one, before and after an update", "[options][ranks]") {
  test::HostMatrix<> host = test::laplacian_2d(9);
  const auto A = test::on_device(host);
  const auto b = test::on_device(test::random_vector<double>(host.size()), A.row_layout());
  std::vector<double> history;
  const spargo::Monitor record = [&](int /*iteration*/, double residual) { history.push_back(residual); };
  const auto history_of = [&](auto& solver) {
    history.clear();
    CHECK(solver.solve(b, spargo::Vector<double>(A.row_layout())).converged());
    return history;
  };

  spargo::Cg typed(A, spargo::Cg(A, spargo::Jacobi(A), {.max_iterations = 3}), {.rtol = 1e-10, .monitor = record});
  const auto composed = small_registry().compose(
      A, OptionList("--solver cg --rtol 1e-10 --pc cg --pc.max-iterations 3 --pc.pc jacobi"), {.monitor = record});
  CHECK(history_of(composed) == history_of(typed));
  CHECK(to_string(composed.describe()) == to_string(typed.describe()));
  CHECK(composed.describe().parts.at(0).parts.at(0).text == "Jacobi");

  for (int i = 0; i < host.size(); ++i) host(i, i) += i;
  typed.update(test::on_device(host));
  composed.update(test::on_device(host));
  CHECK(history_of(composed) == history_of(typed));
}

TEST_CASE("the limits of a composed solver can be changed, and are checked", "[options][ranks]") {
  const auto A = test::on_device(test::laplacian_2d(9));
  const auto b = test::on_device(test::random_vector<double>(81), A.row_layout());
  const spargo::Vector<double> x(A.row_layout());
  const auto solver = small_registry().compose(A, OptionList("--max-iterations 2"));
  CHECK(solver.options().max_iterations == 2);
  solver.options().max_iterations = 100;
  solver.options().rtol = 1e-2;
  const spargo::SolveResult result = solver.solve(b, x);
  CHECK((result.converged() && result.relative_residual < 1e-2 && result.relative_residual > 1e-3));
  solver.options().atol = -1;
  CHECK_THROWS_WITH(solver.solve(b, x), ContainsSubstring("must not be negative"));
  CHECK_THROWS_WITH(solver.apply(b, x), ContainsSubstring("must not be negative"));

  const spargo::AnySolver<Registered> pair = spargo::detail::KrylovPair<Registered>(A, spargo::Jacobi(A), {});
  pair.options().max_iterations = 3;
  CHECK(pair.solve(b, x).iterations == 3);
}

TEST_CASE("a user's method gets every kind of field, and the hints if it has the same matrix", "[options]") {
  const auto A = test::on_device(test::laplacian_1d(6));
  ProbeOptions seen;
  const auto registry = small_registry(&seen);
  const auto compose = [&](const char* text) { return registry.compose(A, OptionList(text), {.block_size = 3}); };
  compose("--pc probe --pc.on --pc.mode Fancy --pc.sizes 4,-5 --pc.limits.most 1e3 --pc.stage1 probe");
  CHECK((seen.block_size == 3 && seen.is_on && seen.mode == ProbeMode::fancy && seen.limits.most == 1000));
  CHECK(seen.sizes == std::vector{4, -5});
  const auto stages = seen.stages;
  REQUIRE((stages.size() == 2 && !stages[0]));
  CHECK(stages[1].make(A).name() == "the user's preconditioner");
  CHECK(seen.block_size == 1);
  compose("--pc probe --pc.on no --pc.block-size 2 --pc.limits.most auto");
  CHECK((seen.block_size == 2 && !seen.is_on && !seen.limits.most));
  compose("--pc probe --pc.block-size 2 --pc.pc probe");
  static_cast<void>(ProbeOptions(seen).pc.make(A));
  CHECK((seen.block_size == 2 && !seen.pc));

  CHECK_THAT(registry.help(), ContainsSubstring("--mode: one of plain, fancy [plain]") &&
                                  ContainsSubstring("--limits.most") && ContainsSubstring("--stageN") &&
                                  ContainsSubstring("--max-iterations") && !ContainsSubstring("--restart"));
}

TEST_CASE("a method that is chosen again in other letters keeps its options", "[options]") {
  OptionList options("--pc probe --pc.on");
  options.override_with(OptionList("--pc Probe"));
  CHECK(options.find("pc.on") != nullptr);
}

TEST_CASE("a check interval beyond the iteration limit ends at that limit", "[options]") {
  const auto A = test::on_device(test::laplacian_1d(6));
  int calls = 0;
  const auto counted = [&](const auto& r, const auto& z) {
    ++calls;
    copy(r, z);
  };
  const spargo::Cg cg(A, counted, {.max_iterations = 20, .check_interval = 1000});
  CHECK(
      cg.solve(test::on_device(test::random_vector<double>(6), A.row_layout()), spargo::Vector<double>(A.row_layout()))
          .converged());
  CHECK(calls <= 20);
}

TEST_CASE("a wrong or unused option is an error that suggests the nearest name", "[options]") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"--max_iterations 3", "Did you mean --max-iterations?"},
      {"--solver.rtol 0.1", "Did you mean --rtol?"},
      {"--pc probe --mode fancy", "Did you mean --pc.mode?"},
      {"--pc jacobi --pc.mode fancy", "mode is an option of probe"},
      {"--restart 5", "no option --restart"},
      {"--jsno", "Did you mean --json?"},
      {"--pc jakobi", "Did you mean jacobi?"},
      {"--pc", "--pc needs one of auto, cg, jacobi, probe"},
      {"--solver jacobi", "Write --pc jacobi"},
      {"--rtol 0,5", "--rtol needs a number, not \"0,5\""},
      {"--rtol nan", "needs a number"},
      {"--rtol", "needs a number"},
      {"--max-iterations 2.5", "needs a whole number"},
      {"--max-iterations 4294967297", "needs a whole number"},
      {"--pc probe --pc.sizes 1,,2", "between commas"},
      {"--pc probe --pc.mode fine", "one of plain, fancy"},
      {"--pc cg --pc.max-iterations -1", "--pc cg: max_iterations is -1"},
      {nested_cg(spargo::deepest_nesting + 1), "more than 16"},
  }));
  CHECK_THROWS_WITH(small_registry().check(OptionList(text), {"json"}), ContainsSubstring(cause));
}

TEST_CASE("a given preconditioner gets CG, then flexible GMRES, and BiCGStab after an update", "[options][ranks]") {
  test::HostMatrix<> host = test::laplacian_2d(5);
  for (int i = 0; i < host.size(); ++i) host(i, i) = 2.5;  // indefinite
  const auto A = test::on_device(host);
  const auto b = test::random_vector<double>(host.size());
  const spargo::Vector<double> x(A.row_layout());
  int last_step = 0;
  spargo::detail::KrylovPair<Registered> pair(A, spargo::Jacobi(A),
                                              {.monitor = [&](int step, double /*residual*/) { last_step = step; }});
  const spargo::SolveResult result = pair.solve(test::on_device(b, A.row_layout()), x);
  CHECK_THAT(result.description, ContainsSubstring("CG with Jacobi: indefinite matrix"));
  CHECK(result.iterations == last_step);
  CHECK(test::relative_residual(host, b, test::whole(x)) < 1e-8);

  host = test::convection_2d(5, 3);
  pair.update(test::on_device(host));
  CHECK(pair.solve(test::on_device(b, A.row_layout()), x).solver == "BiCGStab with Jacobi");
  CHECK(test::relative_residual(host, b, test::whole(x)) < 1e-8);
}

TEST_CASE("solvers nest to the limit", "[options][ranks]") {
  const auto solver = [](const auto& A, const auto& b, const auto& x) {
    return small_registry().compose(A, OptionList(nested_cg(spargo::deepest_nesting))).solve(b, x);
  };
  CHECK(test::iterations_to_solve(test::laplacian_1d(6), solver) <= 7);
}

}  // namespace runtime_registry_tests
