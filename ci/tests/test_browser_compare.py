"""A comparison's report.html, in Chromium."""

import pytest

SLOWER = ("healthy.jsonl", "narrow-uplink.jsonl")
HOSTILE = ("busy.jsonl", "hostile.jsonl")


@pytest.fixture
def show(compared, open_page):
    return lambda pair, **how: open_page(compared(*pair).out / "report.html", **how)


def test_the_slow_gpus_are_open_and_their_two_distributions_lie_apart(show):
    page = show(SLOWER)
    assert page.locator("#verdict").inner_text().startswith("REGRESSION")
    assert page.locator("details").count() == 8
    assert page.locator("details[open]").count() == 2
    chart = page.locator("details[open] figure").first
    assert chart.locator("figcaption").inner_text() == "bandwidth.h2d, GB/s: regressed"
    before, after = (line.bounding_box() for line in chart.locator("path.line").all())
    beyond = chart.locator("path.band").bounding_box()
    assert before["height"] > 100 and after["height"] > 100
    assert after["x"] + after["width"] < beyond["x"] + beyond["width"] < before["x"]


@pytest.mark.parametrize("pair", [SLOWER, HOSTILE])
@pytest.mark.parametrize("width", [360, 1400])
def test_the_page_does_not_scroll_sideways(show, pair, width):
    page = show(pair, width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_hostile_text_is_shown_and_does_nothing(show):
    page = show(HOSTILE)
    assert page.locator("script, img, iframe, a, [onerror], [onload]").count() == 0
    assert "<script>" in page.locator("#setup").inner_text()
