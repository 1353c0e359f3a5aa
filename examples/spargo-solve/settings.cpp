#include "settings.hpp"

#include <CLI/CLI.hpp>
#include <limits>
#include <spargo/core/error.hpp>
#include <utility>
#include <vector>

#include "input.hpp"

namespace program {
namespace {

CLI::Range at_least(int least) { return {least, std::numeric_limits<int>::max(), fmt::format(">= {}", least)}; }

/// An option that takes one of several words.
template <class Choice>
void add_choice(CLI::App& app, const std::string& name, Choice& choice, const std::string& description,
                const std::vector<std::pair<std::string, Choice>>& words) {
  const auto store = [&choice, words](const std::string& given) {
    for (const auto& [word, meaning] : words) choice = word == given ? meaning : choice;
  };
  app.add_option_function<std::string>(name, store, description)->check(CLI::IsMember(words));
}

void add_input_options(CLI::App& app, Settings& settings) {
  app.option_defaults()->group("Input and output");
  auto* matrix = app.add_option("matrix", settings.matrix, "A Matrix Market or PETSc binary file, plain or gzipped");
  auto* problem = app.add_option("--problem", settings.problem, "A model problem, in place of a file");
  auto* size = app.add_option("--size", settings.size, "The size of its grid");
  problem->check(CLI::IsMember(problem_names()))->excludes(matrix)->needs(size);
  size->check(at_least(1))->needs(problem);
  app.add_option("--rhs", settings.rhs, "The file of b. Else b comes with the matrix, or is all ones");
  app.add_option("--output", settings.output, "The file for x");
  app.add_option("--block-size", settings.block_size, "The unknowns of a node")->check(at_least(1));
  app.add_flag("--petsc-single-precision", settings.reading.petsc_single_precision,
               "Read 8-byte values of PETSc files as complex floats");
  app.add_option("--most-empty-rows", settings.reading.most_empty_rows,
                 "How many more rows than entries a file may have")
      ->capture_default_str();
}

void add_solver_options(CLI::App& app, Settings& settings) {
  using enum spargo::Method;
  using P = spargo::Preconditioning;
  app.option_defaults()->group("Solver");
  app.add_option("--rtol", settings.rtol, "Stop at norm(b - A x) <= rtol * norm(b); 1e-8 by default");
  app.add_option("--max-iterations", settings.max_iterations, "Of all attempts together")->check(at_least(0));
  add_choice(app, "--solver", settings.method, "The Krylov method",
             {{"auto", automatic}, {"cg", cg}, {"gmres", gmres}, {"fgmres", fgmres}, {"bicgstab", bicgstab}});
  add_choice(
      app, "--pc", settings.preconditioner, "The preconditioner",
      {{"auto", P::automatic}, {"amg", P::amg}, {"jacobi", P::jacobi}, {"chebyshev", P::chebyshev}, {"none", P::none}});
  app.add_flag("--repartition", settings.repartition, "Share the rows among the ranks with METIS first");
  app.add_option("--repeat", settings.repeat, "Set up and solve this often, and report the fastest")
      ->check(at_least(1));
}

void add_report_options(CLI::App& app, Settings& settings) {
  app.option_defaults()->group("Report");
  app.add_flag("--info", settings.info, "Describe the matrix, and do not solve")->excludes("--output");
  app.add_flag("--json", settings.json, "Print one JSON object");
  app.add_flag("--view", settings.view, "Also print each attempt and the multigrid levels");
  app.add_flag("--monitor", settings.monitor, "Print the residual of every iteration to standard error");
}

}  // namespace

Settings parse_command_line(int argc, char** argv) {
  Settings settings;
  CLI::App app("Solves a sparse linear system A x = b.", "spargo-solve");
  app.footer("The exit status is 0 for solved, 1 for not converged, and 2 for bad input or options.");
  add_input_options(app, settings);
  add_solver_options(app, settings);
  add_report_options(app, settings);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    settings.help = app.help();
    return settings;
  } catch (const CLI::ParseError& error) {
    spargo::fail("{}. See --help", error.what());
  }

  if (settings.matrix.empty() && settings.problem.empty()) {
    spargo::fail("name a matrix file, or try --problem poisson --size 64. See --help");
  }
  if (settings.rtol && !(*settings.rtol >= 0 && *settings.rtol < 1)) {
    spargo::fail("--rtol is {}, but must be at least 0 and less than 1", *settings.rtol);
  }
#ifndef SPARGO_HAS_METIS
  if (settings.repartition) spargo::fail("--repartition needs a build with METIS");
#endif
  return settings;
}

}  // namespace program
