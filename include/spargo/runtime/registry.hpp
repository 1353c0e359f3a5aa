#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <concepts>
#include <functional>
#include <memory>
#include <spargo/runtime/option_reader.hpp>
#include <string>
#include <utility>
#include <vector>

namespace spargo {

/// The options of a method that has none.
struct NoOptions {
  /// Lists nothing.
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

}  // namespace detail

/// The solvers and preconditioners that options can name. Options may hold vectors, so all calls need Kokkos running.
template <CrsMatrixType Matrix>
class Registry {
 public:
  using Hints = HintsFor<Matrix>;

  /// Adds a method, or replaces the one of that name. `make` takes `(A)`, `(A, options)` or `(A, options, hints)`.
  /// If what it returns has `solve(b, x)` and `update(A)`, the method can be the `--solver`; the first of those is the
  /// default. `Options` lists its fields in `fields`, and may have `check()`. The values in `without` are not offered.
  template <class Options = NoOptions, class Make>
  void add(const std::string& name, const std::string& summary, Make make,
           const std::vector<std::string>& without = {}) {
    using M = decltype(detail::call_maker(make, std::declval<const Matrix&>(), Options(), Hints()));
    if constexpr (UpdatableSolver<M, Matrix>) {
      const auto erased = [make](const Matrix& A, const Options& options, const Hints& hints) {
        return AnySolver<Matrix>(detail::call_maker(make, A, options, hints));
      };
      insert({name, summary, true, drafter<Options, AnySolver<Matrix>>(erased, without)});
    } else {
      const auto erased = [make](const Matrix& A, const Options& options, const Hints& hints) {
        return Any([=](const Matrix& B) { return detail::call_maker(make, B, options, hints); }, A);
      };
      insert({name, summary, false, drafter<Options, Any>(erased, without)});
    }
  }

  /// Adds a Krylov method such as `Cg`, with the part `pc`, which `make_default` fills if the options do not. It gets
  /// the fields of `KrylovOptions` that all methods read, and its `own_field`, such as "restart".
  template <template <class, class> class Krylov>
  void add_krylov(const std::string& name, const std::string& summary,
                  AnyPreconditioner<Matrix> (*make_default)(const Matrix&, const Hints&) = nullptr,
                  const std::string& own_field = {}) {
    using Options = detail::PreconditionedOptions<Matrix>;
    const auto make = [make_default](const Matrix& A, Options options, const Hints& hints) {
      options.krylov.monitor = hints.monitor;
      const Any M = options.pc ? options.pc.make(A) : make_default != nullptr ? make_default(A, hints) : Any();
      Krylov<Matrix, Any> solver(A, M, options.krylov);
      if (!hints.null_space.empty()) solver.set_null_space(hints.null_space);
      return solver;
    };
    std::vector<std::string> unread = {"restart", "directions", "damping"};
    std::erase(unread, own_field);
    add<Options>(name, summary, make, unread);
  }

  /// Sets up the solver that the options describe. An option that it does not use is an error. Collective.
  [[nodiscard]] AnySolver<Matrix> compose(const Matrix& A, const OptionList& options, const Hints& hints = {}) const {
    return A.communicator().collectively([&] {
      require_square(A, "A solver");
      return Reader(methods_, options).read(hints, {}).make_solver(A, hints);
    });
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
  using Any = AnyPreconditioner<Matrix>;
  using Method = detail::RegisteredMethod<Matrix>;
  using Reader = detail::OptionReader<Matrix>;

  template <class Options, class Made>
  static std::function<detail::Draft<Matrix>()> drafter(
      const std::function<Made(const Matrix&, const Options&, const Hints&)>& make,
      const std::vector<std::string>& without) {
    return [make, without] {
      const auto options = std::make_shared<Options>();
      detail::Draft<Matrix> draft;
      options->fields(draft.list);
      std::erase_if(draft.list.fields,
                    [&](const detail::OptionField& field) { return std::ranges::count(without, field.name) > 0; });
      draft.check = [options] { detail::check_if_able(*options); };
      const auto bound = [make, options](const Matrix& A, const Hints& hints) { return make(A, *options, hints); };
      draft.make = bound;
      if constexpr (std::same_as<Made, AnySolver<Matrix>>) draft.make_solver = bound;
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
      if (method.is_solver != solvers) continue;
      const std::string options = detail::to_help(method.draft().list);
      if (options != pending) text += std::exchange(pending, options) + '\n';
      text += fmt::format("  {:<22}{}\n", method.name, method.summary);
    }
    return text + pending + '\n';
  }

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
