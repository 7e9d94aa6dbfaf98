"""A short soak, with every kind of stream and every fault."""

from soak.run import Settings, soak
from soak.summary import summary


def test_no_stream_is_harmed_and_nothing_leaks(lab, tmp_path):
    run = soak(lab, Settings(streams=160, seconds=8, seed=1), tmp_path)
    assert not run.verdict.findings, summary(run)
    for name in (*run.fault_names, "lasted", "packets lost", "resumes"):
        assert run.verdict.counts[name], summary(run)
