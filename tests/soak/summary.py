"""The figures of a run."""

from bench import procfs
from soak.network import LOSS
from soak.resources import MIB, Gauge
from soak.rig import WORKERS
from soak.run import ENOUGH_FINDINGS, Soak
from soak.verdict import Offence


def _usage(gauge: Gauge) -> list[str]:
    stages = [gauge.before, *map(gauge.third, range(3)), gauge.after]
    peak = max(sample.memory for sample in gauge.samples)
    return [
        f"{gauge.name + ', MiB':26}" + "".join(f"{each / MIB:9.1f}" for each in (*(s.memory for s in stages), peak)),
        f"{gauge.name + ', descriptors':26}" + "".join(f"{stage.descriptors:9,.0f}" for stage in stages),
    ]


def summary(run: Soak) -> str:
    settings, counts, findings = run.settings, run.verdict.counts, run.verdict.findings
    lines = [
        f"{settings.streams:,} streams for {settings.seconds:g} s, seed {settings.seed}, {WORKERS} workers, "
        f"on {procfs.machine()}",
        f"{counts['streams']:,} streams in all, of which {counts['lasted']:,} lasted the whole run; "
        f"{counts['bytes'] / 2**20:,.0f} MiB compared",
        f"{counts['requests']:,} short requests, of which {counts['rate limited']:,} met their rate limit; "
        f"{counts['resumes']:,} tunnel resumes",
        "",
        *(f"{counts[name]:9,} {name}" for name in run.fault_names),
        f"{counts['packets lost']:9,} packets lost ({LOSS:.0%} on each link, each way)",
    ]
    if run.cores:
        lines += ["", " " * 26 + "".join(f"{title:>9}" for title in ("before", "1/3", "2/3", "3/3", "after", "peak"))]
        lines += [line for gauge in run.gauges for line in _usage(gauge)]
        lines += ["Cores used: " + ", ".join(f"{name} {share:.2f}" for name, share in run.cores.items())]
    if not run.judges_memory:
        lines += ["Memory is not judged in a short run, or under a sanitizer."]
    lines += ["", *(f"{sum(found is each for found, _ in findings):9,} {each.value}" for each in Offence), ""]
    shown = sorted(findings, key=lambda finding: finding[0] is not Offence.EXIT)[:ENOUGH_FINDINGS]
    return "\n".join([*lines, *(detail for _, detail in shown), "FAILED" if findings else "PASSED"])
