"""The generated parts of the performance page."""

from pathlib import Path

PAGE = Path("docs/performance.md")


def replace_block(page: Path, name: str, text: str) -> None:
    begin, end = f"<!-- {name}:begin -->", f"<!-- {name}:end -->"
    before, _, rest = (page.read_text() if page.exists() else "").partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise SystemExit(f"bench: {page} needs the lines {begin} and {end}")
    page.write_text(f"{before}{begin}\n{text}\n{end}{after}")
