#!/usr/bin/env python3
"""Run `quick` many times on a node's one GPU, and print each measurement's spread and its margin to the limit."""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean, pstdev

import gate


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gate", type=Path, required=True, metavar="PATH")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the gate's reports")
    parser.add_argument("--runs", type=int, default=30)
    args = parser.parse_args()
    runs = [gate.run(args.gate, args.out / f"{number:02}", "--suite", "quick") for number in range(args.runs)]

    verdicts, walls = Counter(run.report["verdict"] for run in runs), [run.wall_seconds for run in runs]
    print(f"{runs[0].report['gpus'][0]['name']}: {dict(verdicts)}, in {min(walls):.2f} to {max(walls):.2f} s")
    checks = [check for run in runs for check in run.report["checks"]]
    odd = Counter((check["id"], check["status"]) for check in checks if check["status"] not in ("pass", "skipped"))
    print("not passed:", dict(odd))

    by_name = defaultdict(list)
    for check in checks:
        if check["measured"] is not None and check["limit"]:
            by_name[check["id"]].append(check)
    print("\n| Check | Unit | Lowest | Highest | Spread | Limit | Least margin |\n|---|---|---|---|---|---|---|")
    for name, rows in by_name.items():
        values = [row["measured"] for row in rows]
        nearest = min(rows, key=lambda row: abs(row["measured"] / row["limit"] - 1))
        spread = pstdev(values) / mean(values) if mean(values) else 0
        margin = abs(nearest["measured"] / nearest["limit"] - 1)
        figures = f"{min(values):g} | {max(values):g} | {spread:.1%} | {nearest['limit']:g} | {margin:.0%}"
        print(f"| `{name}` | {nearest['unit']} | {figures} |")
    return 0 if verdicts["accepted"] == args.runs else 1


if __name__ == "__main__":
    sys.exit(main())
