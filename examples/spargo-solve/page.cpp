#include "page.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string_view>
#include <vector>

#include "html.hpp"
#include "pictures.hpp"

namespace program {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1b2230; --dim: #5d6779; --line: #e1e4ea;
  --accent: #2563c9; --tint: #d7e4f8; --warm: #f8dcb4; --good: #17753f; --bad: #b42318 }
@media (prefers-color-scheme: dark) { :root { --page: #12151b; --card: #1b2029; --ink: #e6e9ef; --dim: #98a2b3;
  --line: #2d3440; --accent: #6ea8fe; --tint: #26395a; --warm: #5c4420; --good: #5fd38d; --bad: #ff8a80 } }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 28px 20px; max-width: 1180px; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { margin: 0; font-size: 26px } h1, p, li, dd { overflow-wrap: anywhere }
h2 { margin: 0 0 12px; font-size: 16px } h3 { margin: 22px 0 4px; font-size: 14px }
p { margin: 6px 0 } code, pre { font: 13px/1.5 ui-monospace, monospace } pre { margin: 0; white-space: pre-wrap }
.note, dt, th { color: var(--dim); font-size: 13px; font-weight: 400 }
.good { color: var(--good) } .bad { color: var(--bad) }
section, dl { margin: 16px 0 0; padding: 16px 20px; background: var(--card); border: 1px solid var(--line);
  border-radius: 10px; overflow-x: auto }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 12px 20px }
dd { margin: 0; font-size: 21px; font-weight: 600 }
.pair { display: flex; flex-wrap: wrap; gap: 0 16px } .pair > * { flex: 2 1 480px } .pair > :first-child { flex: 1 1 290px }
svg { display: block; width: 100% }
.sparsity { max-width: 420px; aspect-ratio: 1; outline: 1px solid var(--line); stroke: var(--accent);
  shape-rendering: crispEdges }
.curve text { fill: var(--dim); font-size: 12px } .grid { stroke: var(--line) } circle { fill: var(--accent) }
polyline { fill: none; stroke: var(--accent); stroke-width: 2; stroke-linejoin: round }
ul { margin: 0; padding: 0; list-style: none } ul ul { margin-left: 5px; padding-left: 18px; border-left: 2px solid var(--line) }
li { padding-top: 4px } li > .bar { display: inline-block; width: 160px; margin-right: 12px }
.bar { min-width: 110px; height: 9px; border-radius: 3px; background: var(--line) }
.bar div { height: 100%; min-width: 2px; border-radius: 3px; background: var(--accent) }
table { width: 100%; border-collapse: collapse; font-size: 13px }
th, td { padding: 4px 0 4px 16px; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap }
th:first-child, td:first-child { padding-left: 0; text-align: left; white-space: normal; width: 34% }
.flame { position: relative; font-size: 12px }
.flame div { position: absolute; height: 20px; line-height: 20px; text-indent: 4px; overflow: hidden; white-space: nowrap;
  text-overflow: ellipsis; border-right: 1px solid var(--card); border-radius: 3px }
.region { background: var(--tint) } .leaf { background: var(--warm) }
)";

Html section(std::string_view title, const Html& body) {
  return Html::markup("<section><h2>{}</h2>{}</section>\n", title, body);
}

Html bar(double value, double most) {
  return Html::markup(R"(<div class=bar><div style="width:{:.1f}%"></div></div>)", most > 0 ? 100 * value / most : 0);
}

Html header(const Findings& findings) {
  Html html = Html::markup("<h1>{}</h1>", findings.title);
  if (findings.outcome) {
    const spargo::SolveResult& result = findings.outcome->result;
    html += Html::markup("<p>{}: <b class={}>{}</b>. {}</p>", result.solver, result.converged() ? "good" : "bad",
                         to_string(result.reason), advice_after(result));
  }
  html +=
      Html::markup("<p class=note>spargo-solve on {} &nbsp; <code>{}</code></p>\n", findings.machine, findings.options);
  return html;
}

Html figures(const Findings& findings) {
  Html tiles;
  const auto add = [&](std::string_view label, std::string_view value) {
    tiles += Html::markup("<div><dt>{}</dt><dd>{}</dd></div>", label, value);
  };
  for (const Report::Fact& fact : findings.report.facts()) add(fact.label(), fact.words);
  if (findings.outcome) {
    const spargo::SolveResult& result = findings.outcome->result;
    add("iterations", grouped(result.iterations));
    add("relative residual", fmt::format("{:.2e}", result.relative_residual));
    add("set-up", duration(result.setup_seconds));
    add("solve", duration(result.solve_seconds));
  }
  return Html::markup("<dl>{}</dl>\n", tiles);
}

/// The logarithm of the rows of a node that is a multigrid level, and otherwise 0.
double level_size(const spargo::Description& node) {
  long long rows = 0;
  return std::sscanf(node.text.c_str(), "level %*d: %lld", &rows) == 1 ? std::log(1.0 + static_cast<double>(rows)) : 0;
}

Html tree(const std::vector<spargo::Description>& nodes) {  // NOLINT(misc-no-recursion)
  if (nodes.empty()) return {};
  Html items;
  for (const spargo::Description& node : nodes) {
    const Html size = level_size(node) > 0 ? bar(level_size(node), level_size(nodes.front())) : Html();
    items += Html::markup("<li>{}{}{}</li>", size, node.text, tree(node.parts));
  }
  return Html::markup("<ul>{}</ul>", items);
}

Html ranking_table(const std::vector<Trial>& ranking) {
  double slowest = 0;
  for (const Trial& trial : ranking) slowest = std::max(slowest, trial.has_converged ? trial.seconds : 0);
  Html rows;
  for (const Trial& trial : ranking) {
    const Html cells = trial.has_converged
                           ? Html::markup("<td>{}<td>{}<td>{}", bar(trial.seconds, slowest), duration(trial.seconds),
                                          grouped(trial.iterations))
                           : Html::markup(R"(<td colspan=3 class=note style="white-space:normal">{})", trial.reason);
    rows += Html::markup(R"(<tr><td style="width:50%"><code>{}</code>{})", trial.words(), cells);
  }
  return Html::markup("<table><tr><th>options<th><th>set-up and solve<th>iterations{}</table>", rows);
}

/// The rows that matter against the `total` time.
Html event_table(std::string_view title, const std::vector<spargo::ProfileEvent>& events, double total) {
  constexpr int most_rows = 24;
  Html rows;
  int count = 0;
  for (const spargo::ProfileEvent& event : events) {
    if (event.seconds < 0.005 * total || ++count > most_rows) continue;
    rows += Html::markup("<tr><td>{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{:.1f}<td>{:.2f}", short_name(event),
                         bar(event.seconds, total), duration(event.seconds), grouped(event.calls),
                         event.bandwidth() ? fmt::format("{:.1f}", *event.bandwidth() / 1e9) : "",
                         grouped(event.messages), grouped(event.reductions), grouped(event.copies),
                         static_cast<double>(event.peak_bytes) / 1e6, event.imbalance());
  }
  if (count == 0) return {};
  return Html::markup(
      "<h3>{}</h3><table><tr><th><th><th>time<th>calls<th>GB/s<th>messages<th>reductions<th>copies<th>peak MB"
      "<th>imbalance{}</table>",
      title, rows);
}

Html profile(const spargo::ProfileReport& report) {
  const double total = report.events.empty() ? 0 : report.events.front().seconds;
  return Html::markup("{}{}{}", flame_graph(report.tree), event_table("Multigrid levels", report.levels, total),
                      event_table("Events", report.events, total));
}

}  // namespace

std::string html_page(const Findings& findings) {
  Html body = header(findings);
  body += figures(findings);
  Html pictures = section("Sparsity", sparsity_picture(findings.sparsity));
  if (findings.outcome) pictures += section("Convergence", convergence_picture(findings.history));
  body += Html::markup("<div class=pair>{}</div>", pictures);
  if (!findings.ranking.empty()) body += section("Comparison", ranking_table(findings.ranking));
  if (findings.outcome) {
    const auto& [result, solver] = *findings.outcome;
    Html parts = tree({solver});
    if (!result.description.empty()) parts += Html::markup("<h3>Attempts</h3><pre>{}</pre>", result.description);
    body += section("Solver and levels", parts);
    body += section("Profile", profile(findings.profile));
  }
  if (!findings.comments.empty())
    body += section("Comments in the file", Html::markup("<pre>{}</pre>", findings.comments));
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
      "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "{}\n<style>{}</style>\n<body>\n{}</body>\n</html>\n",
      Html::markup("<title>{}</title>", findings.title).source(), style, body.source());
}

}  // namespace program
