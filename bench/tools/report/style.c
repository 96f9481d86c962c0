#include "bench/tools/report/style.h"

/* The colours are those of plots/common/style.gp. */
static const char PAGE[] =
    ":root { color-scheme: light; --ink: #222; --faint: #5f6670; --line: #dfe3e8; --wash: #f5f7f9;"
    " --blue: #0072b2; }\n"
    "* { box-sizing: border-box; }\n"
    "body { margin: 0; color: var(--ink); background: #fff; overflow-wrap: anywhere;"
    " font: 16px/1.5 system-ui, 'Segoe UI', Helvetica, Arial, sans-serif; }\n"
    "main { max-width: 1200px; margin: 0 auto; padding: 20px 24px 64px; }\n"
    "h1 { font-size: 2rem; line-height: 1.2; margin: 0 0 8px; }\n"
    "h2 { font-size: 1.45rem; margin: 48px 0 12px; padding-bottom: 6px;"
    " border-bottom: 2px solid var(--ink); }\n"
    "h3 { font-size: 1.15rem; margin: 32px 0 8px; }\n"
    "h4 { font-size: 1rem; margin: 24px 0 8px; }\n"
    "p { margin: 8px 0; max-width: 52rem; }\n"
    "h1 + p { max-width: none; color: var(--faint); }\n"
    "a { color: var(--blue); }\n"
    "nav { display: flex; flex-wrap: wrap; gap: 4px 20px; margin: 16px 0; }\n"
    "pre { margin: 8px 0; padding: 8px 12px; background: var(--wash); border-radius: 6px;"
    " font-size: 0.82rem; white-space: pre-wrap; }\n"
    "summary { margin: 8px 0; color: var(--blue); cursor: pointer; }\n"
    "small, .faint { color: var(--faint); font-size: 0.88rem; }\n";

static const char TABLES[] =
    "table { width: 100%; margin: 12px 0; border-collapse: collapse; font-size: 0.92rem; }\n"
    "th, td { padding: 6px 10px; border-bottom: 1px solid var(--line); text-align: left;"
    " vertical-align: baseline; }\n"
    "th { color: var(--faint); font-size: 0.82rem; font-weight: 600; overflow-wrap: normal; }\n"
    "th { cursor: pointer; }\n"
    "th[aria-sort=ascending]::after { content: ' \\25B4'; }\n"
    "th[aria-sort=descending]::after { content: ' \\25BE'; }\n"
    "tr[hidden] { display: none; }\n"
    "input { margin-top: 8px; padding: 4px 8px; font: inherit; }\n"
    "td { min-width: 7rem; }\n"
    "td.part { padding-left: 1.8em; color: var(--faint); }\n"
    "td pre { margin: 0; padding: 0; background: none; white-space: pre; }\n"
    ".figure { min-width: 0; text-align: right; font-variant-numeric: tabular-nums; }\n"
    "td.figure, td > a, td > small { white-space: nowrap; }\n";

static const char BADGES[] =
    ".badge { padding: 2px 10px; border-radius: 1em; font-size: 0.82rem; font-weight: 600;"
    " white-space: nowrap; }\n"
    ".good { background: #d8f0e6; color: #005c42; }\n"
    ".bad { background: #fbe3d3; color: #8f3c00; }\n"
    ".mixed { background: #dcebf7; color: #004c78; }\n"
    ".doubtful { background: #fdf3c4; color: #6b5500; }\n"
    ".neutral { background: #eceef1; color: var(--faint); font-weight: 400; }\n";

static const char FINDINGS[] =
    ".lead { display: grid; grid-template-columns: 2fr minmax(22rem, 1fr); gap: 8px 24px; "
    "font-size: 0.92rem; }\n"
    ".answer { display: grid; grid-template-columns: 8rem 1fr; gap: 2px 12px; margin: 0;"
    " padding: 8px 0; align-items: baseline; color: var(--ink); line-height: 1.35; }\n"
    ".answer b { display: block; }\n"
    ".answer .badge { justify-self: start; white-space: normal; }\n"
    ".finding, .section { border-bottom: 1px solid var(--line); }\n"
    ".finding > summary b::after { content: ' \\25B8'; color: var(--blue); }\n"
    ".finding[open] > summary b::after { content: ' \\25BE'; }\n"
    ".section > summary { margin: 14px 0; }\n"
    ".section > summary > * { display: inline; border: 0; color: var(--ink); }\n"
    ".forest.quoted > div { grid-template-columns: 7.5rem 1fr 7.8rem; gap: 0 8px; margin: 4px 0;"
    " line-height: 1.25; }\n"
    ".forest.quoted small { font-size: 0.78rem; }\n"
    ".forest.quoted svg { height: 32px; }\n"
    ".forest .quote { stroke: #e69f00; stroke-width: 14; stroke-linecap: round; }\n"
    ".forest { margin: 10px 0 14px; font-size: 0.86rem; }\n"
    ".forest > div { display: grid; grid-template-columns: 6fr 4fr 11.5rem; gap: 0 14px;"
    " align-items: center; }\n"
    ".forest > div > :last-child { text-align: right; font-variant-numeric: tabular-nums; }\n"
    ".forest svg { display: block; width: 100%; height: 24px; overflow: visible; }\n"
    ".forest .zone { fill: #e3f3ec; }\n"
    ".forest .one { stroke: #9aa1aa; }\n"
    ".forest .threshold { stroke: #009e73; stroke-dasharray: 3 3; }\n"
    ".forest .span { stroke: var(--blue); stroke-width: 2; }\n"
    ".forest circle { fill: var(--blue); stroke: var(--blue); stroke-width: 1.5; }\n"
    ".forest text { fill: var(--faint); font-size: 0.75rem; text-anchor: middle; }\n"
    ".forest .aside { color: var(--faint); }\n"
    ".forest .aside circle { fill: #fff; stroke: var(--faint); }\n"
    ".forest .aside .span { stroke: var(--faint); }\n"
    ".forest .total { font-weight: 700; }\n"
    ".forest .total circle { fill: var(--ink); stroke: var(--ink); }\n"
    ".forest .total .span { stroke: var(--ink); }\n";

static const char CHARTS[] =
    "figure { margin: 24px 0; overflow-x: auto; break-inside: avoid; }\n"
    "figure img { display: block; width: 100%; min-width: 680px; border: 1px solid var(--line);"
    " border-radius: 10px; }\n";

static const char NARROW[] =
    "@media (max-width: 720px) {\n"
    "  main { padding: 20px 14px 48px; }\n"
    "  h1 { font-size: 1.5rem; }\n"
    "  .lead, .answer { grid-template-columns: 1fr; }\n"
    "  th:empty, td:empty { display: none; }\n"
    "  th { padding: 4px 0; border: 0; color: var(--blue); }\n"
    "  table, thead, tbody { display: block; }\n"
    "  tr { display: flex; flex-wrap: wrap; gap: 2px 14px; padding: 8px 0; align-items: baseline;"
    " border-bottom: 1px solid var(--line); }\n"
    "  td { min-width: 0; padding: 0; border: 0; }\n"
    "  td pre { white-space: pre-wrap; }\n"
    "  td.part { padding: 0; }\n"
    "  td:first-child { font-weight: 600; }\n"
    "  td.figure { text-align: left; white-space: normal; }\n"
    "  td.figure::before { content: attr(data-name) ' '; color: var(--faint); font-size: 0.8rem; "
    "}\n"
    "  .forest > div { grid-template-columns: 1fr; }\n"
    "  .forest:not(.quoted) > div > :last-child { grid-row: 2; text-align: left; }\n"
    "  .forest svg { height: 18px; margin-bottom: 4px; }\n"
    "}\n";

void wg_write_style(FILE *out) {
    fprintf(out, "%s%s%s%s%s%s", PAGE, TABLES, BADGES, FINDINGS, CHARTS, NARROW);
}
