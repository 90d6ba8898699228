import shutil

import pytest

import usfgw_jax as uf
from tests.evaluation.report.browsing import chromium
from usfgw_jax.cli.main import main


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page with empty storage. It fails the test if a script throws or reaches for a network."""
    context, faults = browser.new_context(has_touch=True), []
    context.on("weberror", lambda event: faults.append(event.error))
    local = ("file:", "data:", "blob:")
    context.on("request", lambda r: r.url.startswith(local) or faults.append(r.url))
    yield context.new_page()
    context.close()
    assert not faults


@pytest.fixture
def dataset(tmp_path):
    (tmp_path / "dataset").mkdir()
    return tmp_path / "dataset"


@pytest.fixture
def open_report(page, dataset, tmp_path):
    """Write predictions, run `usfgw report` on them, and open the page from disk."""

    def open_report(predictions, *, fps=5, source=dataset, about=None):
        pred, out = tmp_path / "pred", tmp_path / "pages" / "report.html"
        shutil.rmtree(pred, ignore_errors=True)
        uf.write_predictions(pred, predictions, fps=fps, background="SIL", about=about)
        assert main(["report", str(pred), str(source), "--out", str(out)]) == 0
        page.goto(out.as_uri())

    return open_report
