"""A fleet's report.html in Chromium, and its JSON against the published schema."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest

SCHEMA = Path(__file__).parents[2] / "docs/schema/fleet.schema.json"

# They suit a short load, which keeps 10,000 files small.
LIMITS = "node.gpus = 8\nload.duration = '3s'\nthermal.max_rise_c_per_minute = 1000\n"

RACKS = {32: "r1n[01-32]", 10_000: "r[1-312]n[01-32],r313n[01-16]"}


@pytest.fixture(scope="module", params=RACKS)
def fleet(request, tmp_path_factory):
    """The reports on a made-up fleet, whose first rack has a history."""
    size, folder = request.param, tmp_path_factory.mktemp("fleet")

    def make(name, nodes, nights_ago):
        numbers = [str(nodes), str(nights_ago), "3000"]
        subprocess.run([os.environ["GATE_MADE_UP_FLEET"], folder / name, *numbers], check=True)

    make("tonight", size, 0)
    make("past", 32, 1)
    (folder / "limits.toml").write_text(LIMITS)
    command = [os.environ["GATE_RUNNER"], "fleet", "report", "tonight", "--json"]
    flags = ["--history=past", "--config=limits.toml", "--out=out"]
    done = subprocess.run(
        [*command, *flags, "--nodes", RACKS[size]],
        cwd=folder,
        capture_output=True,
        check=False,
    )
    shutil.rmtree(folder / "tonight")
    assert done.returncode == 1, done.stderr
    report = json.loads(done.stdout)
    return SimpleNamespace(size=size, page=folder / "out/report.html", report=report)


def cell(page, host):
    return page.locator(f'#nodes a[href="#node-{host}"]')


def test_the_grid_has_every_node_under_its_verdict(fleet, open_page):
    page = open_page(fleet.page)
    assert page.locator("#verdict").inner_text().startswith("REJECTED")
    titles = page.locator("#nodes a").evaluate_all("all => all.map(a => a.title)")
    assert titles == [f"{it['host']}: {it['verdict']}" for it in fleet.report["nodes"]]
    assert len(titles) == fleet.size
    looks = {
        cell(page, host).evaluate("a => getComputedStyle(a).backgroundColor")
        for host in ["r1n01", "r1n03", "r1n18", "r1n21", "r1n30"]
    }
    assert len(looks) == 5
    assert page.locator("#nodes").bounding_box()["height"] < 2000


def test_a_cell_opens_its_node_and_closing_keeps_the_place(fleet, open_page):
    page = open_page(fleet.page)
    shown = page.locator("aside:target")
    cell(page, "r1n12").click()
    assert "Xid 79" in shown.inner_text()
    assert fleet.report["nodes"][11]["gpus"][5]["serial"] in shown.inner_text()
    shown.locator("> a").click()

    last = fleet.report["nodes"][-1]["host"]
    cell(page, last).click()
    place = page.evaluate("scrollY")
    assert "compute.throughput" in shown.inner_text()
    assert f"tonight/{last}/evidence.jsonl" in shown.inner_text()
    shown.locator("> a").click()
    assert (shown.count(), page.evaluate("scrollY")) == (0, place)


def test_each_measurement_has_its_distribution_and_its_limit(fleet, open_page):
    page = open_page(fleet.page)
    [group] = fleet.report["groups"]
    assert page.locator(".histogram").count() == len(group["measurements"]) > 15
    copies = page.locator('.histogram[data-name="bandwidth.h2d"]')
    beyond, limit, within = (copies.locator(f"path.{name}").bounding_box() for name in ["beyond", "limit", "within"])
    assert beyond["height"] >= 3
    assert beyond["x"] < limit["x"] < within["x"]
    copies.locator("a").click()
    assert page.locator("aside:target td.fail").count() > 0


def test_the_page_stays_light_and_every_link_leads_somewhere(fleet, open_page):
    page = open_page(fleet.page, width=360)
    assert fleet.page.stat().st_size < 3_000_000 + 700 * fleet.size
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    dangling = page.evaluate("[...document.links].map(a => a.hash.slice(1)).filter(id => !document.getElementById(id))")
    assert set(dangling) == {"close"}


def test_the_json_fits_its_schema(fleet):
    schema = json.loads(SCHEMA.read_text())
    jsonschema.validate({**fleet.report, "nodes": fleet.report["nodes"][:64]}, schema)
