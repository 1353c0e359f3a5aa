#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <spargo/runtime/any_solver.hpp>
#include <spargo/runtime/nearest_name.hpp>
#include <spargo/runtime/option_fields.hpp>
#include <spargo/runtime/option_list.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace spargo {

/// The most methods that options may put inside one another.
inline constexpr int deepest_nesting = 16;

/// A field of an options aggregate that holds an inner method.
template <class Matrix>
using FactoryFor = PreconditionerFactory<typename Matrix::scalar_type, typename Matrix::device_type>;

namespace detail {

/// A method with options of its own, which `list` sets and the functions read.
template <class Matrix>
struct Draft {
  FieldList<FactoryFor<Matrix>> list;
  std::function<void()> check;
  std::function<AnyPreconditioner<Matrix>(const Matrix&, const HintsFor<Matrix>&)> make;
  std::function<AnySolver<Matrix>(const Matrix&, const HintsFor<Matrix>&)> make_solver;  ///< if it is one
};

template <class Matrix>
struct RegisteredMethod {
  std::string name;
  std::string summary;
  bool is_solver = false;
  std::function<Draft<Matrix>()> draft;
};

/// Turns a list of options into a draft of the solver, and finds every mistake on the way.
template <class Matrix>
class OptionReader {
  using Method = RegisteredMethod<Matrix>;
  using Hints = HintsFor<Matrix>;

 public:
  OptionReader(const std::vector<Method>& methods, const OptionList& options) : methods_(methods), options_(options) {}

  /// The outermost solver. `other_names` are only suggested.
  Draft<Matrix> read(const Hints& hints, const std::vector<std::string>& other_names) {
    Draft<Matrix> solver = read_method(outermost(), "", hints, 1);
    for (const Option& option : options_) {
      if (std::ranges::count(offered_, option.name) == 0) reject(option, other_names);
    }
    for (const auto& check : checks_) check();
    return solver;
  }

 private:
  static constexpr int most_numbered_parts = 100;

  const Option* ask_for(const std::string& name) {
    offered_.push_back(name);
    return options_.find(name);
  }

  /// Null if the option leaves the choice open.
  const Method* chosen_by(const Option* option) const {
    if (option == nullptr || lower_case(option->value) == automatic_word) return nullptr;
    const auto found = std::ranges::find(methods_, lower_case(option->value), &Method::name);
    if (found != methods_.end()) return &*found;
    std::vector<std::string> names = {std::string(automatic_word)};
    for (const Method& method : methods_) {
      if (method.is_solver || option->name != "solver") names.push_back(method.name);
    }
    if (option->value.empty()) fail("{}--{} needs one of {}", option->origin, option->name, fmt::join(names, ", "));
    fail("{}--{}: there is no method {}. Did you mean {}? The choices are {}", option->origin, option->name,
         shown(option->value), nearest_name(lower_case(option->value), names), fmt::join(names, ", "));
  }

  const Method& outermost() {
    const Option* option = ask_for("solver");
    if (const Method* method = chosen_by(option)) {
      if (method->is_solver) return *method;
      fail("{}--solver: {} is a preconditioner. Write --pc {}", option->origin, method->name, method->name);
    }
    const auto first = std::ranges::find_if(methods_, &Method::is_solver);
    if (first == methods_.end()) fail("the registry holds no solver");
    return *first;
  }

  /// A `pc` has the matrix of its owner, and so the block size that the owner was given.
  static Hints hints_for_pc(Hints hints, const Option* block_size) {
    hints.monitor = {};
    const int size = block_size != nullptr ? Spelling<int>::parse(block_size->value).value_or(1) : hints.block_size;
    if (std::exchange(hints.block_size, size) != size) hints.coordinates = {};
    return hints;
  }

  // NOLINTNEXTLINE(misc-no-recursion)
  Draft<Matrix> read_method(const Method& method, const std::string& prefix, const Hints& hints, int depth) {
    if (depth > deepest_nesting) fail("the options nest more than {} methods in one another", deepest_nesting);
    Draft<Matrix> draft = method.draft();
    for (const OptionField& field : draft.list.fields) {
      if (field.name == "block-size" && hints.block_size != 1) field.set(fmt::to_string(hints.block_size));
      const Option* option = ask_for(prefix + field.name);
      if (option == nullptr || field.set(option->value)) continue;
      fail("{}--{} needs {}{}", option->origin, option->name, field.form,
           option->value.empty() ? "" : ", not " + shown(option->value));
    }

    const Hints same_matrix = hints_for_pc(hints, options_.find(prefix + "block-size"));
    for (const auto& part : draft.list.parts) {
      for (int number = 0; number < (part.is_numbered ? most_numbered_parts : 1); ++number) {
        const std::string name = prefix + part.name + (part.is_numbered ? fmt::to_string(number) : "");
        const Method* inner = chosen_by(ask_for(name));
        if (inner == nullptr) continue;
        const Hints own = part.name == "pc" ? same_matrix : Hints();
        const auto make = read_method(*inner, name + '.', own, depth + 1).make;
        part.factory(number) = {std::type_identity<Matrix>(), [make, own](const Matrix& A) { return make(A, own); }};
      }
    }
    checks_.push_back([check = draft.check, prefix, name = method.name] {
      try {
        check();
      } catch (const Error& error) {
        fail("--{} {}: {}", prefix.empty() ? "solver" : prefix.substr(0, prefix.size() - 1), name, error.what());
      }
    });
    return draft;
  }

  [[noreturn]] void reject(const Option& option, std::vector<std::string> names) const {
    names.insert(names.end(), offered_.begin(), offered_.end());
    const std::string nearest = nearest_name(option.name, names);
    const std::string_view leaf = leaf_of(option.name);
    std::vector<std::string> owners;
    for (const Method& method : methods_) {
      if (method.draft().list.has(leaf)) owners.push_back(method.name);
    }
    if (leaf_of(nearest) == leaf || owners.empty())
      fail("{}there is no option --{}. Did you mean --{}?", option.origin, option.name, nearest);
    fail("{}--{} is not used by the methods that are chosen: {} is an option of {}. The nearest in use is --{}",
         option.origin, option.name, leaf, fmt::join(owners, ", "), nearest);
  }

  const std::vector<Method>& methods_;
  const OptionList& options_;
  std::vector<std::string> offered_;           ///< the options of the methods that are chosen
  std::vector<std::function<void()>> checks_;  ///< run last, as a misspelt option may be what fails one
};

}  // namespace detail
}  // namespace spargo
