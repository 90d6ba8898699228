"""Correcting predictions in the page, and keeping the corrections."""

from playwright.sync_api import expect

import usfgw_jax as uf
from tests.evaluation.report.browsing import SEGMENTS, at, drag, save, segments


def listed(page, *rows):
    """Assert the open video's segments."""
    expect(page.locator("#segments button")).to_contain_text(list(rows))
    expect(page.locator("#segments button")).to_have_count(len(rows))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_edits_by_mouse_are_saved_for_checked_videos_only(page, open_report, tmp_path):
    open_report(dict.fromkeys("abc", SEGMENTS), fps=None)
    first, second, _ = page.locator(".labels").all()
    drag(second, 0.25, 0.5)
    drag(first, 0.75, 0.05)  # past the boundary before it
    listed(page, "SILframes 0 to 5", "pourframes 5 to 6", "stirframes 6 to 20")
    page.get_by_role("button", name="Undo").click()
    drag(first, 0.25, 0.1)

    first.click(position=at(first, 0.52))
    page.get_by_role("button", name="Split").click()
    page.select_option("#label", "stir")
    listed(page, "SILframes 0 to 2", "pourframes 2 to 10", "stirframes 10 to 20")
    page.fill("#start", "12")
    press(page, "Enter")
    first.click(position=at(first, 0.92))
    page.get_by_role("button", name="Split").click()
    page.get_by_role("button", name="Delete").click()
    press(page, "Space")  # must not press Delete again

    expect(page.locator("#save")).to_be_disabled()
    page.get_by_label("a is checked").check()
    page.get_by_label("c is checked").check()
    expect(page.locator("#progress")).to_have_text(
        "2 of 3 checked · 2 not saved yet · 1 edited but not checked, so left out of the file"
    )
    assert save(page, tmp_path / "checked.csv") == [
        "video,action,start_frame,end_frame",
        *("a,SIL,0,2", "a,pour,2,12", "a,stir,12,18", "a,SIL,18,20"),
        *("c,SIL,0,5", "c,pour,5,15", "c,stir,15,20"),
    ]
    expect(page.locator("#progress")).not_to_contain_text("not saved")


def test_the_keyboard_alone_does_it_all(page, open_report, tmp_path):
    open_report({"a": segments(("stir", 5), ("pour", 5), ("cut", 5), ("wash", 5))}, fps=None)
    row = page.get_by_role("slider", name="a: predicted")
    row.press("ArrowRight")
    expect(row).to_have_attribute("aria-valuetext", "stir\nframes 0 to 5\nconfidence 50.0%")
    expect(page.locator("#keys")).to_be_visible()

    press(page, "ArrowRight", ",", ",", "[")
    listed(page, "stirframes 0 to 3", "pourframes 3 to 10", "cut", "wash")
    press(page, "l", "ArrowDown", "ArrowDown", "Enter")  # by way of the neighbour's action
    listed(page, "stirframes 0 to 3", "washframes 3 to 10", "cut", "wash")
    press(page, "Delete")  # these predictions have no background, and get none
    listed(page, "stirframes 0 to 10", "cut", "wash")
    press(page, "Control+z", "Control+z", "Control+y", "s", "c")
    assert save(page, tmp_path / "checked.csv")[1:3] == ["a,stir,0,3", "a,wash,3,10"]


def test_edits_survive_a_reload_and_stay_with_their_predictions(page, open_report):
    open_report({"a": SEGMENTS})
    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    drag(page.locator(".labels"), 0.25, 0.5)
    expect(other_tab.locator(".labels")).to_have_attribute("data-title", "corrected")
    other_tab.get_by_label("a is checked").check()
    expect(page.get_by_label("a is checked")).to_be_checked()

    def has_the_edit():
        expect(page.get_by_label("a is checked")).to_be_checked()
        page.get_by_label("a: corrected").click()
        listed(page, "SIL0:00 to 0:02", "pour", "stir")

    page.reload()
    has_the_edit()
    open_report({"a": SEGMENTS, "added": segments(("cut", 4))})
    has_the_edit()

    open_report({"a": segments(("stir", 20))})
    expect(page.get_by_label("a: predicted")).to_have_text("stir")
    expect(page.get_by_label("a is checked")).not_to_be_checked()
    page.get_by_role("button", name="Use that work").click()
    has_the_edit()

    open_report({"a": segments(("stir", 40))})
    expect(page.locator("#earlier")).to_be_hidden()


def test_a_browser_that_stores_nothing_says_so(page, open_report):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    open_report({"a": SEGMENTS})
    expect(page.locator("#unstored")).to_be_hidden()
    drag(page.locator(".labels"), 0.25, 0.5)
    expect(page.locator("#unstored")).to_be_visible()


def test_awkward_names_read_back_in_python_and_in_the_page(page, open_report, tmp_path):
    video, names = "=1+1, é", ["@cut", 'say "hi"; wave', "'=quoted", "'plain"]
    open_report({video: segments(*((name, 1) for name in names)), "b": SEGMENTS})
    page.get_by_label(f"{video} is checked").check()
    page.get_by_label("b is checked").check()
    assert "\"'=1+1, é\",'@cut,0,1,0,0.2" in save(page, tmp_path / "checked.csv")
    assert uf.read_truth(tmp_path / "checked.csv")[video].tolist() == names

    page.evaluate("localStorage.clear()")
    open_report({video: segments(("stir", 4)), "b": segments(("stir", 7))})
    page.set_input_files("#file", tmp_path / "checked.csv")
    expect(page.locator("#message")).to_contain_text("Took 1 video from checked.csv. Keep that")
    expect(page.get_by_label(f"{video}: corrected").locator(".name")).to_have_text(names)
    expect(page.get_by_label("b is checked")).not_to_be_checked()
