"""What the tests of the page share: a browser, predictions, and what a user does with the mouse."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from usfgw_jax.data.segments import Segment

SEGMENTS = [Segment("SIL", 0, 5, 0.5), Segment("pour", 5, 15, 0.9), Segment("stir", 15, 20, 0.7)]


@contextmanager
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH (on Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )


def segments(*runs):
    """From (action, frames) pairs."""
    made = []
    for action, frames in runs:
        start = made[-1].end_frame if made else 0
        made.append(Segment(action, start, start + frames, 0.5))
    return made


def write_truth(dataset, videos):
    (dataset / "groundTruth").mkdir()
    for video, labels in videos.items():
        (dataset / "groundTruth" / f"{video}.txt").write_text("\n".join(labels), "utf-8")


def at(track, share):
    return {"x": share * track.bounding_box()["width"], "y": 5}


def drag(track, start, end):
    track.hover(position=at(track, start))
    box, mouse = track.bounding_box(), track.page.mouse
    mouse.down()
    mouse.move(box["x"] + end * box["width"], box["y"] + 5, steps=2)
    mouse.up()


def picture_of(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), int)


def save(page, path):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save checked").click()
    download.value.save_as(path)
    return path.read_text("utf-8").splitlines()
