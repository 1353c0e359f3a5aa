#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <numeric>
#include <spargo/io/contents.hpp>
#include <spargo/io/input_file.hpp>
#include <spargo/io/options.hpp>
#include <spargo/io/output_file.hpp>
#include <spargo/io/text_reader.hpp>
#include <string>
#include <string_view>

namespace spargo::detail {

/// Reads a Matrix Market file: a banner, a line of sizes, and one entry a line.
class MatrixMarketReader {
 public:
  MatrixMarketReader(InputFile& file, const ReadOptions& options) : text_(file) {
    read_banner();
    read_sizes(options);
    // A line takes two bytes or more, which bounds what a wrong header can reserve.
    const std::size_t expected = std::min<std::size_t>(entries_, file.size_on_disk() / (is_array_ ? 2 : 4));
    positions_.reserve(expected);
    values_.parts.reserve(expected * values_.width());
  }

  FileContents read() {
    is_array_ ? read_array() : read_coordinates();
    if (text_.next_data_line()) text_.reject("there are more entries than the {} that the header gives", entries_);
    return {.format = format_, .matrix = compress(), .is_dense = is_array_};
  }

 private:
  enum class Symmetry { general, symmetric, skew, hermitian };

  struct Position {
    GlobalIndex row;
    GlobalIndex column;
  };

  /// The place of the banner's next word among `choices`.
  int choose(std::string_view what, std::initializer_list<std::string_view> choices) {
    const std::string word = text_.keyword();
    const auto* found = std::find(choices.begin(), choices.end(), word);
    if (found == choices.end()) {
      text_.reject("the banner's {} is {}, but must be one of: {}", what, TextReader::quoted(word),
                   fmt::join(choices, ", "));
    }
    format_ += " " + word;
    return static_cast<int>(found - choices.begin());
  }

  void read_banner() {
    std::string word;
    while (word != "%%matrixmarket" && word != "%matrixmarket") {
      const bool is_comment = text_.next_line() && text_.at_end();
      word = text_.keyword();
      if (!is_comment) {
        text_.reject(
            "found {} where \"%%MatrixMarket matrix ...\" should be: this is neither PETSc binary nor Matrix Market",
            TextReader::quoted(word));
      }
    }
    choose("object", {"matrix"});
    is_array_ = choose("format", {"array", "coordinate"}) == 0;
    const int field = choose("field", {"pattern", "complex", "real", "double", "integer"});
    is_pattern_ = field == 0;
    values_.is_complex = field == 1;
    symmetry_ = static_cast<Symmetry>(choose("symmetry", {"general", "symmetric", "skew-symmetric", "hermitian"}));
    text_.finish_line("the five words of the banner");
    if (is_array_ && is_pattern_) text_.reject("an array cannot be a pattern");
  }

  std::int64_t read_count(std::string_view what) {
    const std::int64_t count = text_.integer(what);
    if (count < 0) text_.reject("the {} is {}", what, count);
    return count;
  }

  void read_sizes(const ReadOptions& options) {
    if (!text_.next_data_line()) text_.reject("the file ends before the line of sizes");
    rows_ = read_count("number of rows");
    columns_ = read_count("number of columns");
    if (is_mirrored() && rows_ != columns_) text_.reject("a {} by {} matrix can have no symmetry", rows_, columns_);
    if (is_array_) {
      if (columns_ > 0 && rows_ > std::numeric_limits<std::int64_t>::max() / 2 / columns_) {
        text_.reject("an array of {} by {} is too large", rows_, columns_);
      }
      entries_ = is_mirrored() ? rows_ * (rows_ + (symmetry_ == Symmetry::skew ? -1 : 1)) / 2 : rows_ * columns_;
    } else {
      entries_ = read_count("number of entries");
    }
    text_.finish_line(is_array_ ? "the numbers of rows and columns" : "the numbers of rows, columns and entries");
    const GlobalIndex extent = std::max(rows_, columns_);
    if (extent - entries_ - (is_mirrored() ? std::min(entries_, extent / 2) : 0) > options.most_empty_rows) {
      text_.reject("a {} by {} matrix with {} entries is all but empty. If that is meant, raise most_empty_rows", rows_,
                   columns_, entries_);
    }
  }

  void start_entry() {
    if (!text_.next_data_line()) text_.reject("the file ends after {} of {} entries", positions_.size(), entries_);
  }

  void finish_entry(GlobalIndex row, GlobalIndex column) {
    const double real = is_pattern_ ? 1 : text_.real("value");
    const double imaginary = values_.is_complex ? text_.real("imaginary part") : 0;
    text_.finish_line(is_pattern_ ? "a row and a column" : values_.is_complex ? "one complex entry" : "one real entry");
    if (symmetry_ == Symmetry::skew && row == column && (real != 0 || imaginary != 0)) {
      text_.reject("a skew-symmetric matrix must have zeros on its diagonal");
    }
    positions_.push_back({row, column});
    values_.push_back({real, imaginary});
  }

  /// Column by column; of a symmetric matrix, the lower triangle.
  void read_array() {
    for (GlobalIndex column = 0; column < columns_; ++column) {
      const GlobalIndex top = !is_mirrored() ? 0 : symmetry_ == Symmetry::skew ? column + 1 : column;
      for (GlobalIndex row = top; row < rows_; ++row) {
        start_entry();
        finish_entry(row, column);
      }
    }
  }

  GlobalIndex read_index(std::string_view what, GlobalIndex count) {
    const GlobalIndex index = text_.integer(what);
    if (index < 1 || index > count) {
      text_.reject("{} {} is outside 1 to {}{}", what, index, count, index == 0 ? ". Matrix Market counts from 1" : "");
    }
    return index - 1;
  }

  void read_coordinates() {
    bool has_lower = false;
    bool has_upper = false;
    for (std::int64_t k = 0; k < entries_; ++k) {
      start_entry();
      const GlobalIndex row = read_index("row", rows_);
      const GlobalIndex column = read_index("column", columns_);
      has_lower |= row > column;
      has_upper |= row < column;
      if (is_mirrored() && has_lower && has_upper) {  // mirroring would silently double them
        text_.reject("there are entries on both sides of the diagonal. Give one triangle, or call the matrix general");
      }
      finish_entry(row, column);
    }
  }

  [[nodiscard]] bool is_mirrored() const { return symmetry_ != Symmetry::general; }

  [[nodiscard]] FileScalar mirrored(FileScalar value) const {
    return symmetry_ == Symmetry::skew ? -value : symmetry_ == Symmetry::hermitian ? conjugate(value) : value;
  }

  /// A counting sort by row.
  [[nodiscard]] FileMatrix compress() const {
    FileMatrix A{.columns = columns_, .values = {values_.is_complex}};
    A.offsets.assign(rows_ + 1, 0);
    for (const auto& [row, column] : positions_) {
      ++A.offsets[row + 1];
      if (is_mirrored() && row != column) ++A.offsets[column + 1];
    }
    std::partial_sum(A.offsets.begin(), A.offsets.end(), A.offsets.begin());
    A.indices.resize(A.entries());
    A.values.resize(A.entries());

    Bulk<std::int64_t> next = A.offsets;
    const auto place = [&](GlobalIndex row, GlobalIndex column, FileScalar value) {
      A.indices[next[row]] = column;
      A.values.set(next[row]++, value);
    };
    for (std::int64_t k = 0; k < entries_; ++k) {
      const auto [row, column] = positions_[k];
      place(row, column, values_[k]);
      if (is_mirrored() && row != column) place(column, row, mirrored(values_[k]));
    }
    sort_and_merge_rows(A);
    return A;
  }

  TextReader text_;
  std::string format_ = "Matrix Market";
  bool is_array_ = false;
  bool is_pattern_ = false;
  Symmetry symmetry_ = Symmetry::general;
  GlobalIndex rows_ = 0;
  GlobalIndex columns_ = 0;
  std::int64_t entries_ = 0;
  Bulk<Position> positions_;
  FileValues values_;
};

/// With the fewest digits that give each value back.
inline void write_matrix_market(OutputFile& file, const FileMatrix& A) {
  file.print("%%MatrixMarket matrix coordinate {} general\n{} {} {}\n", A.values.is_complex ? "complex" : "real",
             A.rows(), A.columns, A.entries());
  for (GlobalIndex i = 0; i < A.rows(); ++i) {
    for (std::int64_t k = A.offsets[i]; k < A.offsets[i + 1]; ++k) {
      const FileScalar value = A.values[k];
      A.values.is_complex ? file.print("{} {} {} {}\n", i + 1, A.indices[k] + 1, value.real(), value.imag())
                          : file.print("{} {} {}\n", i + 1, A.indices[k] + 1, value.real());
    }
  }
}

/// As one column with 17 digits.
inline void write_matrix_market(OutputFile& file, const FileValues& x) {
  file.print("%%MatrixMarket matrix array {} general\n{} 1\n", x.is_complex ? "complex" : "real", x.size());
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const FileScalar value = x[i];
    x.is_complex ? file.print("{:.16e} {:.16e}\n", value.real(), value.imag()) : file.print("{:.16e}\n", value.real());
  }
}

}  // namespace spargo::detail
