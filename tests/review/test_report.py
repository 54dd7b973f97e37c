"""report.html in a browser, and the files of its figures."""

import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image

from pipeline.review.options import ReportOptions
from pipeline.review.report import write_report
from pipeline.review.text import printable
from tests.review.browser import chromium_page
from tests.review.folders import HOSTILE, sweep_folder

FIGURES = {"effects", "heat_maps", "curves", "confusion", "weights"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = sweep_folder(tmp_path_factory.mktemp("run"), text=HOSTILE)
    write_report(folder, ReportOptions(pdf=True))
    return folder


@pytest.fixture(scope="module")
def page(folder):
    with chromium_page() as page:
        page.incidents = []
        for event in ("dialog", "pageerror", "console", "request"):
            page.on(event, page.incidents.append)
        page.goto((folder.path / "report.html").as_uri())
        yield page


def test_the_page_opens_with_the_answer_and_loads_nothing_else(folder, page):
    assert page.inner_text("body").startswith(printable(folder.summary["answer"]))
    assert [incident.url for incident in page.incidents] == [page.url]
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == len(FIGURES) and min(widths) > 200
    assert "ann:***@" in page.inner_text("#command")


def test_the_leaderboard_sorts_by_number_with_empty_cells_last(page):
    rates = page.locator("#leaderboard td:nth-child(3)")
    ascending = [text for text in ("0.001", "0.01", "0.1", "1", "10", "100") for _ in range(4)]
    for expected in (ascending, ascending[::-1]):
        page.get_by_role("button", name="lr").click()
        assert rates.all_inner_texts() == [*expected, "–"]


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_figures_are_saved_for_papers_with_names_as_text(folder):
    plots = folder.path / "plots"
    assert {file.name for file in plots.iterdir()} == {
        f"{a}.{b}" for a in FIGURES for b in ("svg", "png", "pdf")
    }
    assert Image.open(plots / "effects.png").width > 1500
    assert (plots / "effects.pdf").read_bytes().startswith(b"%PDF")
    texts = [text.strip() for text in ElementTree.parse(plots / "weights.svg").getroot().itertext()]
    assert "pulse" in texts and any(text.startswith("<img src=x") for text in texts)


def test_the_callers_matplotlib_settings_neither_change_nor_apply(folder, tmp_path):
    with matplotlib.rc_context({"lines.linewidth": 9, "savefig.bbox": "tight", "text.usetex": True}):
        before = matplotlib.rcParams.copy()
        write_report(sweep_folder(tmp_path, text=HOSTILE))
        assert dict.__eq__(matplotlib.rcParams, before)
    assert (tmp_path / "report.html").read_text() == (folder.path / "report.html").read_text()


def test_no_backend_is_chosen_for_the_caller(folder):
    script = "import sys, pipeline.review.report; assert 'matplotlib.pyplot' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_hundred_thousand_settings_make_a_small_page(tmp_path):
    rates, penalties = np.geomspace(1e-4, 1e3, 400).tolist(), np.geomspace(1e-7, 1, 250).tolist()
    page = write_report(sweep_folder(tmp_path, rates, penalties))
    text = page.read_text()
    assert page.stat().st_size < 1_000_000
    assert "The best 500 of 100,001 rows" in text and text.count("<img ") == len(FIGURES)
    assert "400 values from 0.0001 to 1,000" in text
