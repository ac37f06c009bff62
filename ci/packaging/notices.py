"""Prints the licences of the crates that the binary is built from, each text once."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

TARGETS = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"]
NAMES = ("LICEN", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")
HEAD = """\
gate-runner is built from the crates below, unchanged. Their source is published on crates.io
under these names and versions. It also holds Rust's standard library (MIT OR Apache-2.0) and
LLVM's unwinder (Apache-2.0 WITH LLVM-exception).
"""


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], text=True)


def shipped() -> set[tuple[str, ...]]:
    """The name and version of each dependency that is neither for tests nor for the build alone."""
    flags = ["--package=gate-runner", "--edges=normal,no-proc-macro", "--prefix=none"]
    tree = cargo("tree", *flags, *(f"--target={target}" for target in TARGETS))
    return {tuple(line.split()[:2]) for line in tree.splitlines()}


def licence_texts(folder: Path) -> list[str]:
    named = [path for path in folder.iterdir() if path.name.upper().startswith(NAMES)]
    files = [file for path in named for file in [path, *path.glob("*")] if file.is_file()]
    return [file.read_text(errors="replace").strip() for file in sorted(files)]


def main() -> None:
    platforms = (f"--filter-platform={target}" for target in TARGETS)
    packages = json.loads(cargo("metadata", "--format-version=1", *platforms))["packages"]
    wanted = shipped()
    lines = [HEAD]
    holders: dict[str, list[str]] = defaultdict(list)
    for package in packages:
        if package["source"] is None or (package["name"], f"v{package['version']}") not in wanted:
            continue
        name = f"{package['name']} {package['version']}"
        texts = licence_texts(Path(package["manifest_path"]).parent)
        for text in texts:
            holders[text].append(name)
        authors = ", ".join(package["authors"]) or "its authors"
        lines.append(f"{name}: {package['license']}" + ("" if texts else f" (by {authors}; it holds no licence file)"))
    if not holders:
        sys.exit("no dependency with a licence was found")
    for text, names in holders.items():
        lines += ["", "=" * 79, *names, "=" * 79, text]
    print("\n".join(lines))


if __name__ == "__main__":
    main()
