"""Videos in the page: playable copies, the player, and what is said when nothing can play."""

import av
import numpy as np
import pytest
from playwright.sync_api import expect

import usfgw_jax as uf
from tests.evaluation.report.browsing import SEGMENTS, at, picture_of, segments
from tests.video.samples import plain, render
from usfgw_jax.data.names import VIDEO_SUFFIXES, files_by_video
from usfgw_jax.video.playable import plays_in_browsers, write_playable_copy

RAMP = [plain(20 + 5 * frame) for frame in range(40)]  # four seconds


def wait_until(page, condition):
    page.wait_for_function(f"(video => {condition})(document.querySelector('video'))")


def test_a_click_plays_the_video_from_the_segments_start(page, dataset, open_report, tmp_path):
    name = "take #1 100% é?"
    render(dataset / "videos" / f"{name}.mp4", RAMP)
    (dataset / "dataset.toml").write_text("fps = 12.5")  # the predictions' own rate decides
    open_report({name: SEGMENTS})
    assert tmp_path.name not in page.content()
    assert not (tmp_path / "pages" / "playable-videos").exists()

    note_seek = "e => e.target.dataset.sought = e.target.currentTime"
    page.evaluate(f"addEventListener('seeking', {note_seek}, true)")
    track, video = page.locator(".labels"), page.locator("video")
    track.click(position=at(track, 0.7))
    expect(video).to_have_attribute("data-sought", "1")
    wait_until(page, "video.currentTime > 1.1")

    scrolled = page.evaluate("scrollY")
    page.keyboard.press("Space")
    expect(video).to_have_js_property("paused", True)
    track.press("ArrowRight")
    track.press("Enter")
    expect(video).to_have_attribute("data-sought", "3")
    assert page.evaluate("scrollY") == scrolled


def test_playing_goes_on_stops_or_loops_and_names_the_action(page, dataset, open_report):
    render(dataset / "videos" / "a.mp4", RAMP)
    open_report({"a": segments(("SIL", 8), ("pour", 2), ("stir", 10))})
    track, now = page.locator(".labels"), page.locator("#now")
    track.click(position=at(track, 0.45))
    expect(now).to_contain_text("stir")

    page.select_option("#ending", "stop")
    page.keyboard.press("Enter")
    wait_until(page, "video.paused && !video.seeking")
    expect(now).to_have_text("pour0:01.8 · frame 9")

    page.select_option("#ending", "loop")
    page.evaluate("window.seeks = 0; addEventListener('seeked', () => seeks++, true)")
    page.keyboard.press("Space")
    wait_until(page, "seeks > 2 && video.currentTime < 2 && !video.paused")


def test_camera_codecs_play_from_copies_at_the_right_time(page, dataset, open_report, tmp_path):
    cameras = {"divx.avi": "mpeg4", "mjpeg.avi": "mjpeg", "phone.mov": "hevc", "old.mp4": "mpeg4"}

    def full_range(stream):
        if stream.codec_context.name == "mjpeg":
            stream.cctx.pix_fmt = "yuvj420p"

    for file, codec in cameras.items():
        render(dataset / "videos" / file, RAMP, codec=codec, prepare=full_range)
    open_report({file.split(".")[0]: SEGMENTS for file in cameras})
    for axis in page.locator(".axis").all():
        axis.click(position=at(axis, 0.77))  # frame 15, whose middle is at 3.1 s
        wait_until(page, "video.readyState > 1 && !video.seeking && video.currentTime > 3")
        grey = picture_of(page.locator("video"))[20, 200, 1]  # above the controls' shade
        assert grey == pytest.approx(20 + 5 * 31, abs=7)
    assert len(list((tmp_path / "pages" / "playable-videos").iterdir())) == len(cameras)


def test_a_copy_is_kept_until_its_video_changes_and_never_joins_the_dataset(dataset):
    file = render(dataset / "videos" / "a.avi", RAMP[:5], codec="mpeg4")
    comparison = uf.Comparison({"a": ["cut"]}, {}, "SIL", fps=5, media={"a": file})
    out = dataset / "videos" / "report.html"

    def copies_after_report(**options):
        uf.write_report(comparison, out, **options)
        return {copy.name: copy.stat().st_ino for copy in dataset.rglob("*.mp4")}

    assert not copies_after_report(copies=False)
    first = copies_after_report()
    assert copies_after_report() == first
    render(file, RAMP[:9], codec="mpeg4")
    [renewed] = copies_after_report().keys() - first.keys()
    assert renewed in out.read_text("utf-8")
    assert list(files_by_video(dataset / "videos", VIDEO_SUFFIXES)) == ["a"]


def test_the_command_and_the_page_say_why_nothing_plays(page, dataset, open_report, caplog):
    def both_say(reason, predictions, **options):
        caplog.clear()
        open_report(predictions, **options)
        page.locator(".labels").last.click()
        expect(page.locator("#complaint")).to_contain_text(reason, ignore_case=True)
        assert reason in caplog.text.lower()

    caplog.set_level("INFO")
    both_say("no video files were found", {"a": SEGMENTS})
    file = render(dataset / "videos" / "a.mp4", RAMP[:2])
    both_say("no video file", {"a": SEGMENTS, "b": SEGMENTS})
    both_say("frame rate", {"a": SEGMENTS}, fps=None)
    expect(page.locator("#no-playback")).to_contain_text("frame rate")
    file.write_text("not a video")
    both_say("cannot be read as a video", {"a": SEGMENTS}, source=file)


def test_a_video_that_has_moved_is_named(page, dataset, open_report):
    file = render(dataset / "videos" / "a.mp4", RAMP[:2])
    open_report({"a": SEGMENTS})
    file.unlink()
    page.locator(".labels").click()
    expect(page.locator("#complaint")).to_contain_text("Cannot play ../dataset/videos/a.mp4")


def test_a_copy_keeps_the_sound_in_step_past_a_damaged_packet(tmp_path):
    beep = np.zeros((1, 64_000), np.int16)
    beep[0, 32_000:] = 10_000 * np.sin(np.arange(32_000) / 8)  # from the first second on
    with av.open(tmp_path / "a.avi", "w") as file:
        pictures = file.add_stream("mpeg4", 10, width=64, height=48)
        sound = file.add_stream("mp2", 32_000, bit_rate=64_000, layout="mono")
        samples = av.AudioFrame.from_ndarray(beep, "s16", "mono")
        samples.sample_rate = 32_000
        packets = [*sound.encode(samples), *sound.encode()]
        packets[0].update(bytes(packets[0].size))
        file.mux(packets)
        for picture in [*map(av.VideoFrame.from_ndarray, RAMP[:20]), None]:
            file.mux(pictures.encode(picture))

    write_playable_copy(tmp_path / "a.avi", tmp_path / "a.mp4")
    assert plays_in_browsers(tmp_path / "a.mp4")
    with av.open(tmp_path / "a.mp4") as copy:
        loud = [frame.time for frame in copy.decode(audio=0) if frame.to_ndarray().max() > 0.1]
    assert (loud[0], loud[-1]) == pytest.approx((1, 2), abs=0.05)
