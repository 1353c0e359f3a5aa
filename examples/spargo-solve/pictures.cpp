#include "pictures.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <string>

namespace program {
namespace {

constexpr int shades = 6;

/// 0 for an empty cell, and otherwise from 1 to `shades`, by the logarithm of the count.
int shade_of(double count, double most) {
  if (count == 0) return 0;
  return most == 1 ? shades : 1 + static_cast<int>(std::lround((shades - 1) * std::log(count) / std::log(most)));
}

/// 1, 2 or 5 times a power of ten, which cuts `range` into at most `most_ticks` pieces.
int tick_step(int range, int most_ticks) {
  for (int power = 1;; power *= 10) {
    for (const int step : {power, 2 * power, 5 * power}) {
      if (range / step < most_ticks) return step;
    }
  }
}

/// The iterates that a logarithmic axis can show; of a long history, the extremes of each stretch.
std::vector<Iterate> thinned(std::vector<Iterate> history) {
  constexpr std::size_t most_stretches = 400;
  std::erase_if(history, [](const Iterate& it) { return !std::isfinite(it.relative_residual); });
  for (Iterate& it : history) it.relative_residual = std::max(it.relative_residual, 1e-17);
  std::vector<Iterate> kept = {{0, 1}};
  const std::size_t length = 1 + history.size() / most_stretches;
  for (std::size_t first = 0; first < history.size(); first += length) {
    const auto begin = history.begin() + first;
    const auto [low, high] = std::ranges::minmax_element(begin, begin + std::min(length, history.size() - first), {},
                                                         &Iterate::relative_residual);
    kept.push_back(*std::min(low, high));
    if (low != high) kept.push_back(*std::max(low, high));
  }
  return kept;
}

}  // namespace

Html sparsity_picture(const Sparsity& sparsity) {
  const auto& [matrix_rows, matrix_columns, rows, columns, counts] = sparsity;
  if (counts.empty()) return Html::markup("<p class=note>The matrix is empty.</p>");
  const double most = *std::ranges::max_element(counts);
  std::array<Html, shades + 1> runs;
  for (int i = 0; i < rows; ++i) {
    const double* row = counts.data() + i * columns;
    for (int begin = 0, end = 0; begin < columns; begin = end) {
      const int shade = shade_of(row[begin], most);
      while (end < columns && shade_of(row[end], most) == shade) ++end;
      if (shade > 0) runs[shade] += Html::markup("M{} {}.5h{}", begin, i, end - begin);
    }
  }
  Html paths;
  for (int shade = 1; shade <= shades; ++shade) {
    if (runs[shade].source().empty()) continue;
    paths += Html::markup(R"(<path opacity="{:.2f}" d="{}"/>)", 0.2 + 0.8 * shade / shades, runs[shade]);
  }
  const Html scale = rows == matrix_rows && columns == matrix_columns
                         ? Html::markup("A cell is one entry.")
                         : Html::markup("The fullest of the {} by {} cells holds {} entries.", rows, columns,
                                        grouped(std::llround(most)));
  return Html::markup(R"(<svg class=sparsity role=img aria-label="Sparsity" viewBox="0 0 {} {}" )"
                      R"(preserveAspectRatio="none">{}</svg><p class=note>{} by {}. {}</p>)",
                      columns, rows, paths, grouped(matrix_rows), grouped(matrix_columns), scale);
}

Html convergence_picture(const std::vector<Iterate>& history) {
  if (history.empty()) return Html::markup("<p class=note>The solver reported no iterations.</p>");
  constexpr double left = 50;
  constexpr double top = 10;
  constexpr double width = 610;
  constexpr double height = 290;
  const std::vector<Iterate> points = thinned(history);
  const auto [least, greatest] = std::ranges::minmax(points, {}, &Iterate::relative_residual);
  const int high = static_cast<int>(std::ceil(std::log10(greatest.relative_residual)));
  const int low = std::min(high - 1, static_cast<int>(std::floor(std::log10(least.relative_residual))));
  const int last = std::max(1, history.back().iteration);
  const auto x = [&](int iteration) { return left + width * iteration / last; };
  const auto y = [&](double exponent) { return top + height * (high - exponent) / (high - low); };

  Html marks;
  for (int exponent = high; exponent >= low; exponent -= tick_step(high - low, 9)) {
    marks += Html::markup(R"(<path class=grid d="M{0} {1:.1f}h{2}"/><text x={3} y={4:.1f} text-anchor=end>{5}</text>)",
                          left, y(exponent), width, left - 8, y(exponent) + 4,
                          exponent == 0 ? std::string("1") : fmt::format("1e{}", exponent));
  }
  for (int iteration = 0; iteration <= last; iteration += tick_step(last, 10)) {
    marks +=
        Html::markup("<text x={:.1f} y={} text-anchor=middle>{}</text>", x(iteration), top + height + 20, iteration);
  }
  Html curve;
  Html dots;
  for (const auto& [iteration, residual] : points) {
    curve += Html::markup("{:.1f},{:.1f} ", x(iteration), y(std::log10(residual)));
    if (points.size() > 80) continue;
    dots += Html::markup("<circle cx={:.1f} cy={:.1f} r=3.5><title>iteration {}: {:.2e}</title></circle>", x(iteration),
                         y(std::log10(residual)), iteration, residual);
  }
  return Html::markup(R"(<svg class=curve role=img aria-label="Convergence" viewBox="0 0 680 328">{})"
                      R"(<polyline points="{}"/>{}</svg>)"
                      "<p class=note>The method's estimate of the relative residual, by iteration.</p>",
                      marks, curve, dots);
}

std::string_view short_name(const spargo::ProfileEvent& event) {
  constexpr std::string_view prefix = "spargo::";
  return std::string_view(event.name).substr(event.name.starts_with(prefix) ? prefix.size() : 0);
}

Html flame_graph(const std::vector<spargo::ProfileEvent>& tree) {
  constexpr int row_height = 21;
  if (tree.empty() || !(tree.front().mean_seconds > 0)) return {};
  Html frames;
  int rows = 0;
  std::vector<double> next_start = {0};  // at each depth, in per cent
  for (const spargo::ProfileEvent& event : tree) {
    const double share = 100 * event.mean_seconds / tree.front().mean_seconds;
    const double start = next_start.at(event.depth);
    next_start.resize(event.depth + 2);
    next_start[event.depth] = start + share;
    next_start[event.depth + 1] = start;
    if (share < 0.3) continue;
    rows = std::max(rows, event.depth + 1);
    const bool is_leaf = event.self_seconds > 0.999 * event.mean_seconds;
    frames +=
        Html::markup(R"(<div class={} style="left:{:.2f}%;width:{:.2f}%;top:{}px" title="{}: {}, {:.1f}%">{}</div>)",
                     is_leaf ? "leaf" : "region", start, share, event.depth * row_height, event.name,
                     duration(event.mean_seconds), share, share > 3 ? short_name(event) : "");
  }
  return Html::markup(R"(<div class=flame style="height:{}px">{}</div>)", rows * row_height, frames);
}

}  // namespace program
