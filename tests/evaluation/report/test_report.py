"""The report, opened from disk in a real browser."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import usfgw_jax as uf
from tests.video.samples import plain, render
from usfgw_jax.cli.main import main
from usfgw_jax.data.segments import Segment

SEGMENTS = [Segment("SIL", 0, 5, 0.5), Segment("pour", 5, 15, 0.9), Segment("stir", 15, 20, 0.7)]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH (on Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A page that fails the test if a script throws, or if it fetches anything but files."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def dataset(tmp_path):
    (tmp_path / "dataset").mkdir()
    return tmp_path / "dataset"


def open_report(page, dataset, predictions):
    pred, out = dataset.parent / "pred", dataset.parent / "pages" / "report.html"
    uf.write_predictions(pred, predictions, fps=5, background="SIL")
    assert main(["report", str(pred), str(dataset), "--out", str(out)]) == 0
    page.goto(out.as_uri())


def write_truth(dataset, videos):
    (dataset / "groundTruth").mkdir()
    for video, labels in videos.items():
        (dataset / "groundTruth" / f"{video}.txt").write_text("\n".join(labels), "utf-8")


def at(track, share):
    return {"x": share * track.bounding_box()["width"], "y": 5}


def test_scores_actions_confusion_and_timelines(page, dataset):
    right = ["SIL"] * 5 + ["pour"] * 10 + ["stir"] * 5
    write_truth(dataset, {"good": right, "poor": ["pour"] * 20, "unaligned": right})
    open_report(page, dataset, dict.fromkeys(["good", "new", "poor"], SEGMENTS))

    expect(page.locator("#coverage")).to_have_text(
        "Scored the 2 of 3 videos with truth: 40 frames. "
        "Incomplete: no prediction for 1 more ('unaligned')."
    )
    assert page.locator(".tile").first.inner_text().split()[:3] == ["MoF", "75.0", "12.5"]
    pour = page.locator("#actions tr", has_text="pour").inner_text()
    assert pour.split() == ["pour", "20", "30", "100.0", "66.7", "66.7"]
    expect(page.locator("#confusion tbody tr").nth(1).locator("td")).to_have_text(
        ["17", "67", "17"]
    )

    expect(page.locator(".card h3")).to_have_text(["poor", "good", "new"])
    card = page.locator(".card").first
    expect(card.locator(".heading span")).to_have_text("IoU 50.0 · MoF 50.0 · confidence 75.0")
    expect(card.locator(".track span")).to_have_text(["pour", "pour", "stir"])
    expect(card.locator(".legend .chip")).to_have_text(["SIL", "pour", "stir"])
    expect(card.locator(".axis span").nth(2)).to_have_text("0:01")
    track = card.locator(".predicted")
    track.hover(position=at(track, 0.5))
    expect(page.locator("#tip")).to_have_text("pour 0:01 to 0:03 confidence 90.0%")

    page.select_option("#order", "best")
    expect(page.locator(".card h3")).to_have_text(["good", "poor", "new"])


def test_without_truth_the_least_confident_come_first(page, dataset):
    open_report(page, dataset, {"a": SEGMENTS, "b": [Segment("cut", 0, 9, 0.1)]})
    expect(page.locator("#coverage")).to_have_text("2 videos, with no truth to score against.")
    expect(page.locator("#scores, #confusion, .truth")).to_have_count(0)
    expect(page.locator(".card h3")).to_have_text(["b", "a"])
    page.fill("#search", "STIR")
    expect(page.locator(".card h3")).to_have_text(["a"])


def test_names_stay_text(page, dataset):
    action, video = """</script><!--"'><u>{{ 1 }} &amp; é""", "<u>'&amp;"
    write_truth(dataset, {video: [action] * 3})
    open_report(page, dataset, {video: [Segment(action, 0, 3)]})
    page.locator(".predicted").hover()
    for place in "#actions .chip", "#confusion tbody th", ".predicted span", ".legend":
        expect(page.locator(place)).to_have_text(action)
    expect(page.locator("#tip")).to_contain_text(action)
    expect(page.locator(".card h3")).to_have_text(video)
    expect(page.locator("u")).to_have_count(0)


def test_a_click_plays_the_video_from_the_segments_start(page, dataset, tmp_path):
    name = "take #1 100% é?"
    render(dataset / "videos" / f"{name}.mp4", [plain(level) for level in range(40)])
    open_report(page, dataset, {name: SEGMENTS})
    assert tmp_path.name not in page.content()

    note_seek = "e => e.target.dataset.sought = e.target.currentTime"
    page.evaluate(f"addEventListener('seeking', {note_seek}, true)")
    track, video = page.locator(".predicted"), page.locator("video")
    track.click(position=at(track, 0.7))
    expect(video).to_have_attribute("data-sought", "1")
    page.wait_for_function("document.querySelector('video').currentTime > 1.1")

    track.press("ArrowRight")
    track.press("Enter")
    expect(video).to_have_attribute("data-sought", "3")


def test_a_single_video_that_cannot_be_played_says_so(page, tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    open_report(page, tmp_path / "a.mp4", {"a": SEGMENTS})
    page.locator(".predicted").click()
    expect(page.locator(".player")).to_contain_text("Cannot play ../a.mp4")


def test_thousands_of_fragmented_videos_make_few_elements(page, tmp_path):
    rng = np.random.default_rng(0)
    names = np.array([f"action {index}" for index in range(300)], dtype=object)
    predictions = {f"v{index}": rng.choice(names, 40) for index in range(2000)}
    truth = {video: labels[:4].repeat(10) for video, labels in predictions.items()}
    uf.write_report(uf.Comparison(predictions, truth, "action 0"), tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())

    expect(page.locator("#confusion tbody th").last).to_have_text("(250 others)")
    expect(page.locator(".card")).to_have_count(20)
    page.locator(".card").last.scroll_into_view_if_needed()
    expect(page.locator(".card")).to_have_count(40)
    page.fill("#search", "v1999")
    expect(page.locator(".card h3")).to_have_text(["v1999"])


def test_only_an_earlier_report_is_replaced(tmp_path):
    out = tmp_path / "report.html"
    for action in "pour", "sieve":
        uf.write_report(uf.Comparison({"v": [action]}, {}, "SIL"), out)
    assert "sieve" in out.read_text("utf-8")
    out.write_text("<h1>My thesis</h1>")
    with pytest.raises(uf.InputError, match="not a report"):
        uf.write_report(uf.Comparison({"v": ["pour"]}, {}, "SIL"), out)
    assert out.read_text() == "<h1>My thesis</h1>"


def test_numbers_serve_as_names(page, tmp_path):
    labels = {7: [0, np.int64(1)], 8: [0, 2]}
    uf.write_report(uf.Comparison(labels, labels, 0), tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    page.fill("input", "7")
    expect(page.get_by_text("1 of 2")).to_be_visible()
