"""Writes the tables into the performance page, and draws its chart."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench import tables
from bench.page import replace_block
from bench.proxies import OURS, RELAY
from bench.results import Results
from bench.rows import HEADLINE, ROWS, WIDE, Row

COLOURS = {proxy.name: "#0b6bcb" for proxy in OURS} | {RELAY.name: "#d9dde2"}
PEER_COLOUR = "#8b95a1"


def draw_row(axes: Axes, results: Results, row: Row) -> None:
    ranked = sorted(results.medians(row, row.metric).items(), key=lambda item: item[1], reverse=True)
    names, values = [name for name, _ in ranked], [value for _, value in ranked]
    bars = axes.barh(names, values, color=[COLOURS.get(name, PEER_COLOUR) for name in names])
    axes.bar_label(bars, [tables.number(value) for value in values], padding=3)
    axes.set_title(f"{row.title}\n{tables.unit(row)}", loc="left", fontsize=10)
    axes.margins(x=0.18)
    axes.set_xticks([])
    axes.tick_params(length=0)
    for side in ("top", "right", "bottom"):
        axes.spines[side].set_visible(False)


def draw(results: Results, path: Path) -> None:
    with matplotlib.rc_context({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "fairlead"}):
        figure = Figure(figsize=(12, 8), layout="constrained")
        for index, row in enumerate(HEADLINE):
            draw_row(figure.add_subplot(3, 3, index + 1), results, row)
        figure.suptitle(f"Cost on one core; shorter is better. {results.machine}")
        figure.savefig(path, metadata={"Date": None})


def markdown(results: Results) -> str:
    rows = list(ROWS.values())
    cells = [cell for row in rows for cell in results.cells(row).values() if cell.samples and not cell.failed]
    repeats = "/".join(map(str, sorted({len(cell.samples) for cell in cells})))
    seconds = "/".join(map(str, sorted({cell.seconds for cell in cells})))
    return tables.join(
        f"Measured on {results.machine}, as the median of {repeats} runs with `--seconds {seconds}`.",
        "A ratio above 1 means that Fairlead is better. `fairlead-conda` is the same binary on nginx's OpenSSL.",
        "### Headline rows",
        tables.goals(results, HEADLINE),
        tables.figures(results, HEADLINE),
        "### Other rows",
        tables.goals(results, WIDE),
        tables.figures(results, WIDE),
        tables.notes(results, rows),
        "### Versions",
        tables.versions(results),
        "<details><summary>Throughput, latency and memory of every cell</summary>",
        "CPU and rate are for each MiB in the bulk, 10m, 5m, key and link rows, and for each operation in the others.",
        tables.details(results, rows),
        "</details>",
    )


def write(results: Results, page: Path) -> None:
    replace_block(page, "bench", markdown(results))
    draw(results, page.with_suffix(".svg"))
