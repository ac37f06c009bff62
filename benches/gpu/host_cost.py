#!/usr/bin/env python3
"""Run the gate with a load of five minutes, and print what it cost the host. Other flags go to `gate-runner run`."""

import argparse
from pathlib import Path

import gate


def show(run: gate.Run) -> None:
    usage = run.usage_under_load()
    if len(usage) < 2:
        raise SystemExit(f"too little load to measure; the verdict was {run.report['verdict']}")
    first, last = usage[0], usage[-1]
    seconds = last.at_seconds - first.at_seconds
    cores = (last.cpu_seconds - first.cpu_seconds) / seconds
    most_mb = max(at.resident_mb for at in run.usage)
    print(f"host: {cores:.3f} of a core under load; at most {most_mb:.0f} MB resident")
    for at in [*usage[:-1:30], last]:
        print(f"host: {at.resident_mb:.2f} MB at {at.at_seconds:.0f} s, {at.supervisor_mb:.2f} of it the supervisor's")
    print(f"host: {last.resident_mb - first.resident_mb:+.2f} MB in {seconds:.0f} s of load")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--gate", type=Path, required=True, metavar="PATH")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the gate's reports")
    args, flags = parser.parse_known_args()
    args.out.mkdir(parents=True, exist_ok=True)
    limits = args.out / "long-load.toml"
    limits.write_text('[load]\nduration = "5m"\n')
    run = gate.run(args.gate, args.out, "--config", str(limits), *flags)
    print(f"{run.report['verdict']} in {run.wall_seconds:.2f} s")
    show(run)


if __name__ == "__main__":
    main()
