"""The explanation as text, JSON, CSV and a page."""

import html
import json
from typing import Any

from tabulate import tabulate

from warpgauge.explain.cases import Cell, axes_of, to_csv
from warpgauge.explain.findings import MIN_SHARE, Finding
from warpgauge.explain.step import Step

Row = dict[str, Cell]
FINDING_COLUMNS = ("kind", "action", "saving_ms", "basis", "evidence")
HEALTHY = f"No finding: none of the known causes costs {MIN_SHARE:.0%} of this step."
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 56em; margin: 2em auto; }
table { border-collapse: collapse; }
th, td { padding: 0.3em 0.8em 0.3em 0; border-bottom: 1px solid #ddd; vertical-align: top; }
th { text-align: left; white-space: nowrap; }
svg { font-size: 14px; width: 100%; }
"""


def per_step_ms(step: Step, time_us: float) -> float:
    return round(time_us / step.count / 1e3, 4)


def headline(step: Step) -> str:
    card = f" on {step.card.name}" if step.card.name else ""
    steps = f", the mean of {step.count}" if step.count > 1 else ""
    verb = "profiled step takes" if step.is_observed else "step is modelled at"
    total_ms = per_step_ms(step, step.total_us)
    return f"From {step.source}: a {verb} {total_ms:.4g} ms{card}{steps}."


def time_rows(step: Step) -> list[tuple[str, float, float]]:
    """Each category that takes time, with its milliseconds and percentage."""
    return [
        (category.value, per_step_ms(step, time_us), 100 * time_us / step.total_us)
        for category, time_us in step.time_us.items()
        if time_us > 0
    ]


def finding_rows(step: Step, findings: list[Finding]) -> list[Row]:
    return [
        {
            column: per_step_ms(step, each.saving_us)
            if column == "saving_ms"
            else getattr(each, column)
            for column in FINDING_COLUMNS
        }
        for each in findings
    ]


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2) + "\n"


def format_cases(step: Step, form: str) -> str:
    """The costliest first. A row has every family's columns, and leaves the others' empty."""
    cases = sorted(step.cases.items(), key=lambda item: -item[1].time_us)
    rows: list[Row] = [
        {
            "family": case.family,
            **axes_of(case),
            "calls": usage.calls,
            "observed_us": round(usage.time_us / usage.calls, 3) if step.is_observed else None,
        }
        for case, usage in cases
    ]
    if form == "json":
        return as_json(rows)
    if form == "csv":
        axes = dict.fromkeys(axis for case in step.cases for axis in axes_of(case))
        return to_csv(rows, ["family", *axes, "calls", "observed_us"])
    families = dict.fromkeys(row["family"] for row in rows)
    tables = ([row for row in rows if row["family"] == family] for family in families)
    return "\n".join(tabulate(table, "keys") + "\n" for table in tables)


def format_findings(step: Step, findings: list[Finding], form: str) -> str:
    rows = finding_rows(step, findings)
    if form == "csv":
        return to_csv(rows, FINDING_COLUMNS)
    if form == "json":
        return as_json(
            {
                "source": step.source,
                "device": step.card.name or None,
                "steps": step.count,
                "times": "observed" if step.is_observed else "modelled",
                "step_ms": per_step_ms(step, step.total_us),
                "time_ms": {
                    c.name.lower(): per_step_ms(step, us) for c, us in step.time_us.items()
                },
                "findings": rows,
                "notes": step.notes,
            }
        )
    times = tabulate(time_rows(step), ("time in", "ms", "%"), floatfmt=("", ".3f", ".1f"))
    advice = [
        f"{rank}. {row['action']}\n   saves {row['saving_ms']:.3g} ms, {row['basis']}: "
        f"{row['evidence']}"
        for rank, row in enumerate(rows, 1)
    ]
    parts = headline(step), times, "\n".join(advice) or HEALTHY, "\n".join(step.notes)
    return "\n\n".join(filter(None, parts)) + "\n"


def bar_chart(title: str, bars: list[tuple[str, float]], colour: str, full_ms: float) -> str:
    marks = []
    for index, (label, time_ms) in enumerate(bars):
        width, y = 600 * time_ms / (full_ms or 1), 28 * index
        marks.append(
            f'<text x="150" y="{y + 16}" text-anchor="end">{html.escape(label)}</text>'
            f'<rect x="160" y="{y}" width="{width:.1f}" height="22" fill="{colour}"/>'
            f'<text x="{width + 168:.1f}" y="{y + 16}">{time_ms:.3g} ms</text>'
        )
    frame = f'viewBox="0 0 860 {28 * len(bars)}" role="img" aria-label="{title}"'
    return f"<h2>{title}</h2>\n<svg {frame}>{''.join(marks)}</svg>"


def format_page(step: Step, findings: list[Finding]) -> str:
    times = [(name, time_ms) for name, time_ms, _ in time_rows(step)]
    savings = [
        (f"{rank}. {each.kind}", per_step_ms(step, each.saving_us))
        for rank, each in enumerate(findings, 1)
    ]
    full_ms = max(time_ms for _, time_ms in times + savings)
    parts = [
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
        f"<title>Warpgauge: what to change</title>\n<style>{STYLE}</style>",
        f"<h1>What to change</h1>\n<p>{html.escape(headline(step))}</p>",
        bar_chart("Where a step's time goes", times, "#0072b2", full_ms),
    ]
    if findings:
        parts.append(bar_chart("What each change saves", savings, "#009e73", full_ms))
        table = tabulate(finding_rows(step, findings), "keys", tablefmt="html", floatfmt=".3g")
        parts.append(table)
    notes = step.notes if findings else [HEALTHY, *step.notes]
    return "\n".join([*parts, *(f"<p>{html.escape(note)}</p>" for note in notes), "</html>\n"])
