"""Features, labels and predictions of one video often differ by a few frames."""

from usfgw_jax.errors import InputError

MAX_FRAMES = 100_000_000


def common_length(video: str, **lengths: int) -> int:
    """The shortest of the named lengths, where trimming the others to it loses little.

    Little is up to 10 frames or 1% of the longest, whichever is more, but never over a quarter.
    """
    shortest, longest = min(lengths.values()), max(lengths.values())
    if longest - shortest > min(max(10, longest / 100), longest / 4):
        counts = " but ".join(f"{count:,} in its {what}" for what, count in lengths.items())
        raise InputError(
            f"video {video!r} has too unequal numbers of frames: {counts}. "
            "Were they made at one frame rate?"
        )
    return shortest
