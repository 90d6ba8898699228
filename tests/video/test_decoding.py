import wave
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from tests.video.samples import plain, render
from usfgw_jax import InputError
from usfgw_jax.video.decoding import sample_pictures

STEP = 12


def numbered(count):
    """Frames whose grey level gives their index."""
    return [plain(STEP * index) for index in range(count)]


def sampled(path, fps):
    pictures = sample_pictures(path, fps)
    return [round(np.mean(picture) / STEP) for picture, count in pictures for _ in range(count)]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("v.mp4", "h264"),
        ("v.mov", "hevc"),
        ("v.mkv", "h264"),
        ("v.webm", "libvpx-vp9"),
        ("v.avi", "mpeg4"),
        ("v.avi", "h264"),
        ("v.mts", "h264"),
        ("v.ts", "mpeg2video"),
        ("v.wmv", "wmv2"),
        ("v.h264", "h264"),
    ],
)
def test_each_sample_is_the_middle_of_its_interval(tmp_path, name, codec):
    path = render(tmp_path / name, numbered(20), rate=25, codec=codec)
    assert sampled(path, fps=5) == [2, 7, 12, 17]
    assert sampled(path, fps=25) == list(range(20))


def test_rates_above_the_videos_and_videos_shorter_than_a_sample(tmp_path):
    path = render(tmp_path / "v.mp4", numbered(3))
    assert sampled(path, fps=20) == [0, 0, 1, 1, 2, 2]
    assert sampled(path, fps=0.1) == [2]


@pytest.mark.parametrize("start", [0, 7])
def test_a_variable_rate_goes_by_the_clock(tmp_path, start):
    times = [start + time for time in (0, 0.1, 0.2, 0.3, 1.5, 1.6, 1.7, 1.8, 1.9)]
    path = render(tmp_path / "v.mkv", numbered(9), times=times)
    assert sampled(path, fps=2) == [0] * 2 * start + [2, 3, 3, 6]


@pytest.mark.parametrize(("name", "lead"), [("v.mp4", 6), ("v.ts", 0)])
def test_a_late_start_is_kept_in_the_formats_that_browsers_play(tmp_path, name, lead):
    path = render(tmp_path / name, numbered(20), times=[3 + index / 10 for index in range(20)])
    assert sampled(path, fps=2) == [0] * lead + [2, 7, 12, 17]


def test_a_jump_in_the_clock_of_a_transport_stream_is_closed(tmp_path):
    times = [index / 10 + 600 * (index >= 10) for index in range(20)]
    assert sampled(render(tmp_path / "v.ts", numbered(20), times=times), fps=2) == [2, 7, 12, 17]


def test_recordings_joined_end_to_end_are_read_whole(tmp_path):
    path = render(tmp_path / "v.mts", numbered(20))
    path.write_bytes(2 * path.read_bytes())
    assert sampled(path, fps=2) == 2 * [2, 7, 12, 17]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_videos_come_out_upright(tmp_path, turns, mirrored):
    stored = plain(0)
    stored[:16, :32] = 255

    def turn(stream):  # counter-clockwise, and then mirrored
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    ((picture, _),) = sample_pictures(render(tmp_path / "v.mp4", [stored], prepare=turn), 10)
    expected = np.rot90(stored, turns)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(np.asarray(picture) > 128, expected > 128)


def test_wide_pixels_are_made_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    ((picture, _),) = sample_pictures(render(tmp_path / "v.mp4", [plain(0)], prepare=widen), 10)
    assert picture.size == (96, 48)


def test_a_colon_in_a_name_is_no_protocol(tmp_path, monkeypatch):
    render(tmp_path / "take:1.mp4", numbered(2))
    monkeypatch.chdir(tmp_path)
    assert sampled(Path("take:1.mp4"), fps=10) == [0, 1]


@pytest.mark.parametrize(
    ("name", "options"),
    [("v.mp4", {}), ("v.mp4", {"movflags": "faststart"}), ("v.mkv", {}), ("v.avi", {})],
)
def test_a_half_copied_file_is_refused(tmp_path, name, options):
    noise = np.random.default_rng(0).integers(256, size=(60, 48, 64, 3), dtype=np.uint8)
    path = render(tmp_path / name, noise, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}: (cannot be read|it breaks off)"):
        sampled(path, fps=5)


def test_sound_alone_is_refused(tmp_path):
    with wave.open(str(tmp_path / "v.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    with pytest.raises(InputError, match="no video track"):
        sampled(tmp_path / "v.wav", fps=5)


def test_an_absurd_rate_is_refused(tmp_path):
    with pytest.raises(InputError, match="lower --fps"):
        sampled(render(tmp_path / "v.mp4", numbered(2)), fps=1e9)


def test_a_tag_that_is_not_utf8_is_no_obstacle(tmp_path):
    def tag(stream):
        stream.metadata["handler_name"] = "Camera?"

    path = render(tmp_path / "v.mp4", numbered(4), prepare=tag)
    assert b"Camera?" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Camera?", b"Cam\xe9ra!"))
    assert sampled(path, fps=10) == [0, 1, 2, 3]
