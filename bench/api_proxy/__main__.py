"""Measures the API proxy's latency, CPU and memory beside kubectl proxy, on the lab cluster."""

from pathlib import Path

from bench import procfs
from bench.api_proxy.measure import Footprint, Speed, footprints, speeds
from bench.entry import Parser, run_main, sizes
from bench.page import replace_block
from bench.sandbox import find_program
from tests.lab.control import running_lab


def markdown(peer: Speed, cached: Speed, forwarded: Speed, caches: list[Footprint]) -> str:
    rows = [
        ("", "kubectl proxy", "Fairlead", "Ratio", "Target"),
        ("---",) * 5,
        ("Cached GET of a pod", f"{peer.latency_us:,.0f} µs", f"{cached.latency_us:,.0f} µs",
         f"{peer.latency_us / cached.latency_us:.0f} times faster", "20"),
        ("Forwarded GET", f"{peer.latency_us:,.0f} µs", f"{forwarded.latency_us:,.0f} µs", "", ""),
        ("The proxy's CPU for it", f"{peer.cpu_us:,.0f} µs", f"{forwarded.cpu_us:,.0f} µs",
         f"{forwarded.cpu_us / peer.cpu_us:.2f}", "0.5"),
        ("Resident at rest", f"{peer.resident_mib:.1f} MiB", f"{cached.resident_mib:.1f} MiB", "", "15 MiB"),
    ]  # fmt: skip
    for cache in caches:
        title = f"Cache of {cache.objects:,} objects, {cache.json_mib:.1f} MiB of JSON"
        rows.append((title, "", f"{cache.grown_mib:.1f} MiB", f"{cache.grown_mib / cache.json_mib:.2f}", "1.5"))
    for cache in caches:
        title = f"List of one in a hundred of {cache.objects:,}, by label"
        ratio = f"{cache.peer_list_ms / cache.list_ms:.0f} times faster"
        rows.append((title, f"{cache.peer_list_ms:.2f} ms", f"{cache.list_ms:.2f} ms", ratio, ""))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + f"\n\n{procfs.machine()}."


def main() -> None:
    parser = Parser("api-proxy", __doc__)
    add = parser.add_argument
    add("--sizes", type=sizes, default="1000,50000", help="numbers of cached objects (default: %(default)s)")
    parser.add_report(Path("docs/api-proxy.md"))
    arguments = parser.parse_args()
    fairlead = find_program(str(arguments.fairlead.absolute()))
    with running_lab() as lab, lab.network():
        peer, cached, forwarded = speeds(lab, fairlead)
        text = markdown(peer, cached, forwarded, footprints(lab, fairlead, arguments.sizes))
    print(text)
    if arguments.report:
        replace_block(arguments.report, "api-proxy", text)


if __name__ == "__main__":
    run_main(main)
