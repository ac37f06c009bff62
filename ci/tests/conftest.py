"""Fixtures that give reports written by the real binary, and pages open in Chromium."""

import functools
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


@dataclass
class Judged:
    out: Path
    code: int
    report: dict


def reports(arguments, out):
    command = [os.environ["GATE_RUNNER"], *arguments, "--out", out]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1, 3), done.stderr
    return Judged(out, done.returncode, json.loads((out / "report.json").read_text()))


@pytest.fixture(scope="session")
def judged(tmp_path_factory):
    """Judges a file that crates/gate-runner/examples/samples.rs wrote, given its name."""

    @functools.cache
    def judge(name):
        out = tmp_path_factory.mktemp("report")
        sample = Path(os.environ["GATE_SAMPLES"]) / name
        verb = "scan-log" if sample.suffix == ".log" else "judge"
        return reports([verb, sample], out)

    return judge


@pytest.fixture(scope="session")
def compared(tmp_path_factory):
    """Compares two of those files, given their names."""

    @functools.cache
    def compare(*names):
        samples = [Path(os.environ["GATE_SAMPLES"]) / name for name in names]
        return reports(["compare", *samples], tmp_path_factory.mktemp("comparison"))

    return compare


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert path, "no chromium on PATH; install it or set CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def open_page(chromium):
    """Opens an HTML file, and fails the test if the page asks for anything else, complains, or shows a dialog.

    The page's Content-Security-Policy is set aside, so that it is our escaping that is tested.
    """
    context = chromium.new_context(offline=True, bypass_csp=True)
    trouble = []

    def open_file(path, width=1100):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        url = path.as_uri()
        page.on("request", lambda asked: asked.url == url or trouble.append(asked.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.message))
        page.on("dialog", lambda box: (trouble.append(box.message), box.dismiss()))
        page.goto(url)
        return page

    yield open_file
    context.close()
    assert trouble == []
