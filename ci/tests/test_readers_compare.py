"""A comparison's JUnit file, as other people's parsers see it."""

from collections import Counter

import junitparser
import pytest
from junit2htmlreport.parser import Junit


def statuses(report):
    for node in report["nodes"]:
        yield from (finding["status"] for finding in node["findings"])
        for gpu in node["gpus"]:
            yield from (entry["status"] for entry in gpu["findings"] + gpu["figures"])


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ("narrow-uplink.jsonl", "healthy.jsonl", 0),
        ("healthy.jsonl", "narrow-uplink.jsonl", 1),
        ("busy.jsonl", "busy.jsonl", 3),
        ("busy.jsonl", "hostile.jsonl", 1),
    ],
)
def test_both_readers_find_each_case_and_agree_with_the_exit_code(compared, before, after, code):
    run = compared(before, after)
    expected = Counter(statuses(run.report))
    suites = list(junitparser.JUnitXml.fromfile(str(run.out / "junit.xml")))
    names = {case.name for suite in suites for case in suite}
    failures = sum(suite.failures for suite in suites)
    errors = sum(suite.errors for suite in suites)
    assert len(names) == expected.total()
    assert (failures, errors) == (expected["fail"], expected["unmeasured"])
    assert run.code == code == (1 if failures else 3 if errors else 0)

    cases = [case for suite in Junit(str(run.out / "junit.xml")) for case in suite.all()]
    assert {case.name for case in cases} == names
    assert sum(case.failed() for case in cases) == failures + errors
