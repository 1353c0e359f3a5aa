#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <concepts>
#include <functional>
#include <memory>
#include <spargo/runtime/option_reader.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace spargo {

/// The options of a method that has none.
struct NoOptions {
  template <class List>
  void fields(List& /*list*/) {}
};

namespace detail {

template <class Matrix>
struct PreconditionedOptions {
  KrylovOptions krylov{};
  FactoryFor<Matrix> pc{};

  template <class List>
  void fields(List& list) {
    krylov.fields(list);
    list("pc", pc, "The preconditioner");
  }
  void check() const { krylov.check(); }
};

/// Calls `make` with as many of these as it takes.
template <class Make, class Matrix, class Options>
auto call_maker(const Make& make, const Matrix& A, [[maybe_unused]] const Options& options,
                [[maybe_unused]] const HintsFor<Matrix>& hints) {
  if constexpr (requires { make(A, options, hints); }) {
    return make(A, options, hints);
  } else if constexpr (requires { make(A, options); }) {
    return make(A, options);
  } else {
    return make(A);
  }
}

template <class Options>
void check_if_able([[maybe_unused]] const Options& options) {
  if constexpr (requires { options.check(); }) options.check();
}

template <class M, class Matrix>
SolveResult solve_with_held(const AnyPreconditioner<Matrix>& any, const typename Matrix::vector_type& b,
                            const typename Matrix::vector_type& x) {
  return any.template target<M>()->solve(b, x);
}

}  // namespace detail

/// The solvers and preconditioners that options can name.
template <CrsMatrixType Matrix>
class Registry {
 public:
  using Hints = HintsFor<Matrix>;
  /// Makes the preconditioner of a Krylov method whose options name none.
  using DefaultPreconditioner = std::function<AnyPreconditioner<Matrix>(const Matrix&, const Hints&)>;

  explicit Registry(DefaultPreconditioner make_default = {}) : make_default_(std::move(make_default)) {}

  /// Adds a method, or replaces the one of that name. `make` takes `(A)`, `(A, options)` or `(A, options, hints)`.
  /// If what it returns has `solve(b, x)`, the method can be the `--solver`; the first of those is the default.
  /// `Options` lists its fields in `fields`, and may have `check()`. Those in `without` are not offered.
  template <class Options = NoOptions, class Make>
  void add(const std::string& name, const std::string& summary, Make make,
           const std::vector<std::string>& without = {}) {
    using M = decltype(detail::call_maker(make, std::declval<const Matrix&>(), Options(), Hints()));
    const auto erased = [make](const Matrix& A, const Options& options, const Hints& hints) {
      return AnyPreconditioner<Matrix>([=](const Matrix& B) { return detail::call_maker(make, B, options, hints); }, A);
    };
    Method method{name, summary, drafter<Options>(erased, without)};
    if constexpr (requires(M & m, const typename Matrix::vector_type& x) {
                    { m.solve(x, x) } -> std::same_as<SolveResult>;
                  }) {
      method.solve = &detail::solve_with_held<M, Matrix>;
    }
    insert(std::move(method));
  }

  /// Adds a Krylov method such as `Cg`, with the fields of `KrylovOptions` and the part `pc`.
  template <template <class, class> class Krylov>
  void add_krylov(const std::string& name, const std::string& summary, const std::vector<std::string>& without = {}) {
    using Options = detail::PreconditionedOptions<Matrix>;
    using Any = AnyPreconditioner<Matrix>;
    const auto make = [make_default = make_default_](const Matrix& A, Options options, const Hints& hints) {
      require_square(A, "A Krylov method");
      options.krylov.monitor = hints.monitor;
      const Any M = options.pc ? options.pc.make(A) : make_default ? make_default(A, hints) : Any();
      Krylov<Matrix, Any> solver(A, M, options.krylov);
      if (!hints.null_space.empty()) solver.set_null_space(hints.null_space);
      return solver;
    };
    add<Options>(name, summary, make, without);
  }

  /// Sets up the solver that the options describe. An option that it does not use is an error. Collective.
  [[nodiscard]] AnySolver<Matrix> compose(const Matrix& A, const OptionList& options, const Hints& hints = {}) const {
    return A.communicator().collectively([&] { return Reader(methods_, options).read(hints, {})(A); });
  }

  /// Throws what `compose` would for these options, before there is a matrix. The message may suggest one of the
  /// program's `own_options`.
  void check(const OptionList& options, const std::vector<std::string>& own_options = {}) const {
    Reader(methods_, options).read({}, own_options);
  }

  /// Every method with its options, their defaults in brackets. Neighbours with the same options share the list.
  [[nodiscard]] std::string help() const {
    std::string text = "Solvers, for --solver NAME or any part. The outermost has no prefix: --solver cg --rtol 1e-6\n";
    text += help_for(true);
    text += "Preconditioners, for any part. Their options follow its name: --pc amg --pc.cycle w\n";
    return text + help_for(false);
  }

 private:
  using Method = detail::RegisteredMethod<Matrix>;
  using Reader = detail::OptionReader<Matrix>;

  template <class Options>
  static std::function<detail::Draft<Matrix>()> drafter(
      const std::function<AnyPreconditioner<Matrix>(const Matrix&, const Options&, const Hints&)>& make,
      const std::vector<std::string>& without) {
    return [make, without] {
      const auto options = std::make_shared<Options>();
      detail::Draft<Matrix> draft;
      options->fields(draft.list);
      std::erase_if(draft.list.fields,
                    [&](const detail::OptionField& field) { return std::ranges::count(without, field.name) > 0; });
      draft.check = [options] { detail::check_if_able(*options); };
      draft.make = [make, options](const Matrix& A, const Hints& hints) { return make(A, *options, hints); };
      return draft;
    };
  }

  void insert(Method method) {
    const std::string& name = method.name;
    if (name.empty() || name == detail::automatic_word || name != detail::lower_case(name))
      fail("a method cannot be called {}. Choose a name in lower case, other than auto", detail::shown(name));
    const auto former = std::ranges::find(methods_, name, &Method::name);
    (former != methods_.end() ? *former : methods_.emplace_back()) = std::move(method);
  }

  [[nodiscard]] std::string help_for(bool solvers) const {
    std::string text;
    std::string pending;
    for (const Method& method : methods_) {
      if ((method.solve != nullptr) != solvers) continue;
      const std::string options = detail::to_help(method.draft().list);
      if (options != pending) text += std::exchange(pending, options) + '\n';
      text += fmt::format("  {:<22}{}\n", method.name, method.summary);
    }
    return text + pending + '\n';
  }

  DefaultPreconditioner make_default_;
  std::vector<Method> methods_;
};

/// All of Spargo's methods. <spargo/runtime/methods.hpp> defines it, so a file that includes only this header compiles
/// none of them, and links to an explicit instantiation in another.
template <CrsMatrixType Matrix>
Registry<Matrix> standard_methods();

/// Sets up the solver that the options describe, from `standard_methods`. Collective.
template <CrsMatrixType Matrix>
AnySolver<Matrix> compose(const Matrix& A, const OptionList& options, const HintsFor<Matrix>& hints = {}) {
  return standard_methods<Matrix>().compose(A, options, hints);
}

}  // namespace spargo
