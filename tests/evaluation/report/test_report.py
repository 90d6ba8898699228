"""What the report shows, opened from disk in a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

import usfgw_jax as uf
from tests.evaluation.report.browsing import SEGMENTS, at, picture_of, segments, write_truth
from usfgw_jax.data.segments import Segment
from usfgw_jax.evaluation.verdict import describe_validation


def cells(locator):
    return locator.locator("th, td").all_text_contents()


def test_scores_actions_confusion_and_timelines(page, dataset, open_report):
    right = ["SIL"] * 5 + ["pour"] * 10 + ["stir"] * 5
    write_truth(dataset, {"good": right, "poor": ["pour"] * 19 + ["stir"], "unaligned": right})
    open_report(dict.fromkeys(["good", "new", "poor"], SEGMENTS))

    expect(page.locator("#coverage")).to_have_text(
        "Scored the 2 of 3 videos with truth: 40 frames. "
        "Incomplete: no prediction for 1 more ('unaligned')."
    )
    assert page.locator(".tile").first.inner_text().split() == ["MoF", "77.5"]
    expect(page.locator("#conventions dd").first).to_contain_text("Baseline 12.5")
    pour = cells(page.locator("#actions tr", has_text="pour"))
    assert pour == ["pour", "2", "20", "4.0", "50.0", "29", "100.0", "69.0", "69.0"]
    assert cells(page.locator("#confusion tbody tr").nth(1)) == ["pour", "17", "69", "14"]

    worst, mistakes = page.locator("#first a"), page.locator("#mistakes a")
    expect(worst).to_have_text(["poorIoU 36.3", "goodIoU 100.0", "newconfidence 70.0"])
    expect(mistakes).to_have_text(["pour taken for SIL 5 frames", "pour taken for stir 4 frames"])
    for place in worst.last, mistakes.last:
        expect(place).to_be_in_viewport(ratio=1)

    expect(page.locator(".card h3")).to_have_text(["poor", "good", "new"])
    card = page.locator(".card").first
    expect(card.locator(".facts")).to_have_text("IoU 36.3 · MoF 55.0 · confidence 70.0")
    expect(card.locator(".name")).to_have_text(["pour", "stir", "pour", "stir"])
    expect(card.locator(".legend .chip")).to_have_text(["SIL", "pour", "stir"])
    expect(card.locator(".axis span").nth(2)).to_have_text("0:01")

    page.select_option("#order", "best")
    expect(page.locator(".card h3")).to_have_text(["good", "poor", "new"])
    mistakes.first.click()
    expect(page.locator(".card h3")).to_have_text(["poor"])
    worst.nth(1).click()
    expect(page.locator(".card.open h3")).to_have_text("good")


def test_without_truth_it_shows_confidence_and_time_budgets(page, open_report):
    doubted = [Segment("cut", 0, 9, 0.1), Segment("SIL", 9, 10, 0.1), Segment("cut", 10, 13, 0.1)]
    open_report({"a": SEGMENTS, "b": doubted})
    expect(page.locator("#coverage")).to_have_text("2 videos, with no truth to score against.")
    expect(page.locator("#scores, #confusion, .truth, #verdict")).to_have_count(0)
    expect(page.locator(".card h3")).to_have_text(["a", "b"])
    assert cells(page.locator("#actions tbody tr").first) == ["cut", "2", "12", "2.4", "36.4"]
    page.locator(".labels").last.click()
    assert cells(page.locator("#totals")) == ["cut", "2", "12", "2.4", "SIL", "1", "1", "0.2"]


def test_the_runs_verdict_and_vocabulary_reach_the_page(page, open_report):
    by_action = {"pour": {"agreement": 0.3, "chance": 0.25}}
    validation = {"agreement": 0.41, "chance": 0.4, "learned": False, "by_action": by_action}
    vocabulary = ["SIL", "pour", "stir", "never predicted"]
    open_report({"a": SEGMENTS}, about={"validation": validation, "vocabulary": vocabulary})
    expect(page.locator("#verdict.alarm")).to_have_text(describe_validation(validation))
    assert cells(page.locator("#actions tr", has_text="pour"))[-2:] == ["30.0", "25.0"]
    expect(page.locator("#label option")).to_have_text(vocabulary)


def test_actions_match_exactly_and_names_loosely_also_after_back(page, open_report):
    fry, stirfry = segments(("fry_egg", 5), ("SIL", 5)), segments(("stirfry_egg", 9))
    open_report({"P03_Café": fry, "P04_home": fry, "P05_café": stirfry})
    names = page.locator(".card h3")
    page.fill("#search", "FRY egg")
    expect(names).to_have_text(["P03_Café", "P04_home"])
    page.fill("#search", "cafe p0")
    expect(names).to_have_text(["P03_Café", "P05_café"])
    page.select_option("#action", "fry_egg")
    expect(names).to_have_text(["P03_Café"])
    expect(page.locator("mark")).to_have_text(["P0", "Café"])
    expect(page.locator(".legend .match")).to_have_text("fry_egg")

    for leave in page.locator("#budget a").first.click, lambda: page.goto("about:blank"):
        leave()
        page.go_back()
        expect(page.locator("#search")).to_have_value("cafe p0")
        expect(page.locator("#action")).to_have_value("fry_egg")
        expect(names).to_have_text(["P03_Café"])


def test_the_tooltip_goes_when_it_could_be_wrong(page, open_report):
    open_report(dict.fromkeys("abcdef", SEGMENTS))
    track, tip = page.locator(".labels").first, page.locator("#tip")
    changes = [
        lambda: page.evaluate("scrollBy(0, 5)"),
        lambda: track.tap(position=at(track, 0.9)),
        lambda: page.fill("#search", "b"),
    ]
    for change in changes:
        track.hover(position=at(track, 0.4))
        page.evaluate("new Promise(requestAnimationFrame)")  # scrolling to it is reported late
        track.hover(position=at(track, 0.5))
        expect(tip).to_be_visible()
        expect(tip).to_have_text("pour 0:01 to 0:03 confidence 90.0%")
        change()
        expect(tip).to_be_hidden()


def test_each_second_long_segment_of_an_hour_is_drawn_and_can_be_reached(page, open_report):
    runs = [("blink", 5) if at % 30 == 15 else (f"walk {at % 2}", 62) for at in range(300)]
    hour = segments(*runs)
    open_report({"hour": hour})
    track, start = page.locator(".labels"), page.locator("#start")
    fill = page.locator(".legend button", has_text="blink").locator("i").get_attribute("style")
    picture = picture_of(track)[8]
    blinks = [segment for segment in hour if segment.action == "blink"]
    for blink in blinks:
        place = at(track, (blink.start_frame + 2.5) / hour[-1].end_frame)
        assert str(tuple(picture[int(place["x"])].tolist())) in fill
        track.click(position=place)
        expect(start).to_have_value(str(blink.start_frame))

    page.keyboard.press("n")
    expect(start).to_have_value(str(blinks[0].start_frame))
    page.keyboard.press("z")
    expect(track.locator(".name")).to_have_text(["walk 0", "blink", "walk 0"])
    page.locator("#segments button").nth(225).click()
    expect(start).to_have_value(str(blinks[7].start_frame))
    expect(track.locator(".selection")).to_be_visible()


def test_a_phone_shows_whole_names_and_all_scores(page, dataset, open_report):
    names = [f"put_the_pancake_carefully_from_the_pan_onto_plate_{n}" for n in range(14)]
    write_truth(dataset, {"v": names})
    page.set_viewport_size({"width": 360, "height": 740})
    open_report({"v": segments(*((name, 1) for name in names[::-1]))})
    page.locator(".labels").tap()
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    page.evaluate("document.querySelector('.wide').scrollLeft = 1000")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    out_of_view = """nodes => nodes.filter(node => {
        const { left, right } = node.getBoundingClientRect();
        return left < 0 || right > 360 || node.scrollWidth > node.clientWidth + 1;
    }).map(node => node.textContent)"""
    shown = page.locator(".tile, #actions td, #confusion tbody th span, .legend button, .name")
    assert shown.evaluate_all(out_of_view) == []


def test_names_stay_text(page, dataset, open_report):
    action, video = """</script><!--"'><u>{{ 1 }} &amp; é""", "<u>'&amp;"
    write_truth(dataset, {video: [action] * 3})
    open_report({video: [Segment(action, 0, 3)]})
    page.locator(".labels").click()
    page.locator(".truth").hover()
    places = "#actions .chip", "#confusion tbody th", ".labels .name", ".legend", "#totals th"
    for place in (*places, "#now .chip", "#segments .chip"):
        expect(page.locator(place)).to_have_text(action)
    expect(page.locator("#tip")).to_contain_text(action)
    expect(page.locator(".card h3")).to_have_text(video)
    expect(page.locator("u")).to_have_count(0)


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


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"predictions": ["pour"]}, "predictions as a dictionary"),
        ({"predictions": {}}, "no predictions"),
        ({"truth": None}, "truth as a dictionary"),
        ({"truth": {"w": ["pour"]}}, "no prediction"),
        ({"fps": "25"}, "positive number"),
        ({"confidences": {"v": [0.5, 0.5]}}, "a number for each frame"),
        ({"confidences": {"v": ["high"]}}, "a number for each frame"),
        ({"media": ["v.mp4"]}, "video files as a dictionary"),
        ({"media": {"v": 3}}, "as a path"),
    ],
)
def test_a_comparison_of_the_wrong_things_is_refused(tmp_path, fields, message):
    sound = {"predictions": {"v": ["pour"]}, "truth": {}, "background": "SIL"}
    with pytest.raises(uf.InputError, match=message):
        uf.write_report(uf.Comparison(**sound | fields), tmp_path / "report.html")


def test_arguments_of_the_wrong_type_are_refused(tmp_path):
    comparison = uf.Comparison({"v": ["pour"]}, {}, "SIL")
    with pytest.raises(uf.InputError, match=r"must be a Comparison.*not str"):
        uf.write_report("predictions", tmp_path / "report.html")
    with pytest.raises(uf.InputError, match="`out` must be the path"):
        uf.write_report(comparison, None)
    with pytest.raises(uf.InputError, match="is a folder"):
        uf.write_report(comparison, tmp_path)


def test_numbers_serve_as_names(page, tmp_path):
    labels = {7: [0, np.int64(1)], 8: [0, 2]}
    uf.write_report(uf.Comparison(labels, labels, 0), tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    page.fill("#search", "7")
    expect(page.get_by_text("1 of 2")).to_be_visible()
