"""Runs the doctor, and reads its report."""

import json
import re

from support.fairlead import run_fairlead


class Report:
    def __init__(self, document: dict):
        self.proxy = (document["proxy"] or {}).get("name")
        self.checks = {check["check"]: check for check in document["checks"]}

    def __repr__(self) -> str:
        return "\n".join(f"{check['result']} {name}: {check['evidence']}" for name, check in self.checks.items())

    def having(self, result: str) -> set[str]:
        return {name for name, check in self.checks.items() if check["result"] == result}

    @property
    def causes(self) -> dict[str, str]:
        return {name: check["cause"] for name, check in self.checks.items() if "cause" in check}

    def directives(self, check: str) -> list[str]:
        """What the fix quotes for the recognised proxy."""
        return re.findall("`([^`]+)`", self.checks[check]["fix"].splitlines()[0])


def doctor(url: str, *flags: object, timeout: str = "20s") -> Report:
    result = run_fairlead("doctor", url, "--json", "--timeout", timeout, *flags)
    assert result.stdout, result.stderr
    document = json.loads(result.stdout)
    report = Report(document)
    assert (result.returncode, document["ok"]) == ((1, False) if report.having("fail") else (0, True)), report
    return report
