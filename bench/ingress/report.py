"""The figures as Markdown, and the verdict on each target."""

from collections.abc import Callable, Iterator
from statistics import median

from bench import procfs
from bench.ingress.measure import BURST, WORKERS, Figures, Plan
from bench.tables import join, number, table

USUAL, LARGE = 5_000, 50_000
LINES: dict[str, Callable[[Figures], float]] = {
    "Resident memory, MiB": lambda figures: figures.resident_mib,
    "Peak memory, MiB": lambda figures: figures.peak_mib,
    "From start to ready, s": lambda figures: figures.start_seconds,
    "From acceptance to serving, median ms": lambda figures: median(figures.accepted_ms),
    "From acceptance to serving, slowest ms": lambda figures: max(figures.accepted_ms),
    "From the request to create it, median ms": lambda figures: median(figures.sent_ms),
    "CPU for each request, µs": lambda figures: figures.cpu_us,
    "The same with one route, µs": lambda figures: figures.baseline_cpu_us,
}


def targets(sizes: dict[int, Figures]) -> Iterator[tuple[str, float, float]]:
    """What is judged, its figure and its limit."""
    for size, most_ms in ((USUAL, 15), (LARGE, 50)):
        if figures := sizes.get(size):
            if size == USUAL:
                yield f"Resident MiB at {size:,}", figures.resident_mib, 23
            elif USUAL in sizes:
                yield f"Memory at {size:,} over that at {USUAL:,}", figures.resident_mib / sizes[USUAL].resident_mib, 10
            yield f"Median ms from acceptance to serving at {size:,}", median(figures.accepted_ms), most_ms
            yield f"Request cost at {size:,} over one route's", figures.cost_ratio, 1.05


def markdown(plan: Plan, results: list[Figures], burst: tuple[float, float] | None) -> str:
    name, flag = ("Ingresses", "") if plan.kind == "Ingress" else ("HTTPRoutes", " --http-routes")
    judged = list(targets({figures.ingresses: figures for figures in results}))
    if burst:
        judged.append((f"Seconds until {BURST:,} new routes have status, from the first request", burst[0], 5))
        judged.append(("The same, from the answer to the last request", burst[1], 5))
    lines = [[title, *(number(read(figures)) for figures in results)] for title, read in LINES.items()]
    verdicts = [
        [title, number(figure), f"at most {limit}", "met" if figure <= limit else "MISSED"]
        for title, figure, limit in judged
    ]
    return join(
        f"Measured by `./dev bench ingress{flag}` on {procfs.machine()}, which also ran the cluster. The gateway has "
        f"{WORKERS} workers. Each column has {plan.changes} new {name}, and {plan.repeats} runs of load.",
        table([[f"{name}, each with its own Service", *(f"{figures.ingresses:,}" for figures in results)], *lines]),
        table([["Measure", "Figure", "Target", "Result"], *verdicts]),
    )
