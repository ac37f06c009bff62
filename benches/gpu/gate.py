"""Runs the gate, and reads its report, its evidence and what it cost the host."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass
class Usage:
    """All of the gate's processes together, at one moment."""

    at_seconds: float
    cpu_seconds: float
    resident_mb: float
    supervisor_mb: float


@dataclass
class Run:
    """One finished run on one GPU."""

    wall_seconds: float
    report: Json
    records: list[Json]
    usage: list[Usage]

    def measured(self, check: str) -> float:
        return float(next(row["measured"] for row in self.report["checks"] if row["id"] == check))

    def found(self, kind: str) -> list[tuple[float, Any]]:
        """The records of one kind, each with the second at which it was written."""
        whole = (record for record in self.records if isinstance(record["data"], dict))
        return [(record["ms"] / 1000, record["data"][kind]) for record in whole if kind in record["data"]]

    def usage_under_load(self) -> list[Usage]:
        work = [part for _, part in self.found("work")]
        return [at for at in self.usage if work and work[0]["to_ms"] < at.at_seconds * 1000 < work[-1]["from_ms"]]


def usage_of(pid: int, at_seconds: float) -> Usage:
    """Resident memory is summed as it is, so a page that two processes share counts twice."""
    usage = Usage(at_seconds, 0, 0, 0)
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if str(pid) in (stat.parent.name, fields[1]):
            usage.cpu_seconds += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
            resident_mb = int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6
            usage.resident_mb += resident_mb
            usage.supervisor_mb += resident_mb if stat.parent.name == str(pid) else 0
    return usage


def run(gate: Path, out: Path, *flags: str) -> Run:
    command = [str(gate), "run", "--out", str(out), *flags]
    usage: list[Usage] = []
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            elapsed = time.monotonic() - began
            if elapsed > len(usage) + 1:
                usage.append(usage_of(process.pid, elapsed))
            time.sleep(0.005)
    wall_seconds = time.monotonic() - began
    if process.returncode == 2:
        raise SystemExit(f"no verdict from: {' '.join(command)}")
    records = [json.loads(line) for line in (out / "evidence.jsonl").read_text().splitlines()]
    return Run(wall_seconds, json.loads((out / "report.json").read_text()), records, usage)
