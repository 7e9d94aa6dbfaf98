"""The results as Markdown tables, padded so that they read well in a terminal too."""

from collections.abc import Sequence

from bench.proxies import PROXIES
from bench.results import Results, judge
from bench.rows import Goal, Row

DETAILS = {
    "cpu_us": "CPU µs",
    "rate": "Rate /s",
    "p50_us": "p50 µs",
    "p99_us": "p99 µs",
    "idle_kib": "KiB/stream",
    "peak_mib": "Peak MiB",
    "proxy_percent": "Proxy busy %",
    "load_percent": "Load busy %",
}
STALE_NOTE = "† From an earlier run than the rest of its row."


def unit(row: Row, metric: str = "") -> str:
    return {
        "cpu_us": "CPU µs/MiB" if row.per_mib else "CPU µs/op",
        "rate": "MiB/s" if row.per_mib else "op/s",
        "busiest_percent": "% on the busier worker",
        "peak_mib": "peak MiB",
    }.get(metric or row.metric) or DETAILS[metric or row.metric]


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def table(lines: Sequence[Sequence[str]]) -> str:
    """Leaves out the columns that have nothing under their heading."""
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    head, *body = list(zip(*columns, strict=True)) or [()]
    padded = (map(str.ljust, line, widths) for line in [head, ["-" * width for width in widths], *body])
    return "\n".join(f"| {' | '.join(line)} |" for line in padded) if body else ""


def cell_text(results: Results, row: Row, name: str, metric: str) -> str:
    cell = results.cells(row).get(name)
    if cell is None:
        return ""
    text = "FAILED" if cell.failed else "n/a" if cell.skipped else number(cell.median(metric))
    return f"{text}†" if cell.samples and results.is_stale(row, name) else text


def figures(results: Results, rows: list[Row]) -> str:
    lines = [[row.name, unit(row), *(cell_text(results, row, name, row.metric) for name in PROXIES)] for row in rows]
    return table([["Row", "Unit", *PROXIES], *lines])


def target(goal: Goal) -> str:
    if not isinstance(goal.against, str):
        return f"at most {goal.against}"
    against = "the best peer" if goal.against == "peers" else goal.against
    return f"{goal.factor:.2f}x {against}"


def goals(results: Results, rows: list[Row]) -> str:
    lines = [["Row", "Work", "Build", "Figure", "Against", "Ratio", "Target", "Result"]]
    for row in rows:
        for goal in row.goals:
            cell, verdict = results.cells(row).get(goal.column), judge(results, row, goal)
            if verdict:
                against = f"{verdict.reference} {cell_text(results, row, verdict.reference, row.metric)}".strip()
                ours = f"{number(verdict.value)} {unit(row, goal.metric)}"
                scores = [ours, against, f"{verdict.ratio:.2f}x" if against else ""]
                result = "met" if verdict.met else "MISSED"
                lines.append([row.name, row.title, goal.column, *scores, target(goal), result])
            elif cell and cell.failed:
                lines.append([row.name, row.title, goal.column, "", "", "", target(goal), "FAILED"])
    return table(lines)


def details(results: Results, rows: list[Row]) -> str:
    lines = [
        [row.name, name, *(number(cell.median(metric)) for metric in DETAILS)]
        for row in rows
        for name, cell in results.cells(row).items()
        if cell.samples and not cell.failed
    ]
    return table([["Row", "Proxy", *DETAILS.values()], *lines])


def notes(results: Results, rows: list[Row]) -> str:
    """Says why each cell without a figure has none."""
    reasons: dict[str, list[str]] = {}
    for row in rows:
        for name, cell in results.cells(row).items():
            if cell.failed or cell.skipped:
                reason = f"{name} FAILED: {cell.failed}" if cell.failed else f"{name} {cell.skipped}"
                reasons.setdefault(reason, []).append(row.name)
    lines = [f"- {reason} ({', '.join(names)})." for reason, names in reasons.items()]
    if "†" in figures(results, rows):
        lines.append(f"- {STALE_NOTE}")
    return "\n".join(lines)


def versions(results: Results) -> str:
    lines = [
        [name, results.versions[name], results.openssl.get(name, "")] for name in PROXIES if results.versions.get(name)
    ]
    return table([["Proxy", "Version", "TLS library, if not Go's own"], *lines])


def join(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
