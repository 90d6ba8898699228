"""A generated dataset, for the demo and for tests. No figure on it says anything of real video."""

from pathlib import Path

import numpy as np

from usfgw_jax.data.folder.write import Recording, write_dataset
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.vocabulary import DEFAULT_BACKGROUND
from usfgw_jax.errors import InputError

_ACTIONS = (
    *("crack_egg", "whisk", "pour_milk", "cut_bread", "spread_butter", "fry"),
    *("stir", "peel_fruit", "pour_coffee", "add_salt", "wash_up", "serve"),
)
_FPS = 5.0
_NOISE_MEMORY = 0.8  # the correlation of one frame's noise with the next one's


def generate_dataset(
    folder: Path | str,
    *,
    videos: int = 40,
    actions: int = 8,
    frames: int = 120,
    width: int = 16,
    noise: float = 1.0,
    seed: int = 0,
) -> Path:
    """Write a generated dataset, with truth and a split that tests on every fourth video.

    A video shows two to five actions in random order, sometimes one of them twice, with pauses.
    An action moves from one random point of the feature space to a nearby one. Each video has an
    offset of its own, neighbouring actions blend, and the noise drifts slowly, so that averaging a
    few frames does not remove it.

    Args:
        folder: A new or empty folder.
        videos: How many videos to make.
        actions: How many there are besides the background.
        frames: The typical length of a video; lengths vary by 30% either way.
        width: The number of channels.
        noise: The deviation of the noise, in units of the spread of the actions' features.
        seed: One seed gives one dataset.

    Returns:
        The folder.

    Example:
        >>> folder = uf.generate_dataset("generated", videos=8)
        >>> len(uf.open_dataset(folder, part="test").videos)
        2
    """
    if videos < 2 or actions < 2 or frames < 20 or width < 1:
        raise InputError("a generated dataset needs 2 videos, 2 actions, 20 frames and a channel")
    random = np.random.default_rng(seed)
    spare_names = (f"step_{number}" for number in range(len(_ACTIONS) + 1, actions + 1))
    vocabulary = np.array([DEFAULT_BACKGROUND, *_ACTIONS[:actions], *spare_names], dtype=object)
    centres = random.normal(size=(actions + 1, width))
    motions = random.normal(size=(actions + 1, width))
    typical_durations = np.append(0.5, random.uniform(0.6, 1.6, actions))

    def record(index: int) -> Recording:
        order = _draw_order(random, actions)
        shares = typical_durations[order] * random.lognormal(sigma=0.3, size=len(order))
        spare_frames = round(frames * random.uniform(0.7, 1.3)) - len(order)
        durations = 1 + random.multinomial(spare_frames, shares / shares.sum())
        labels = np.repeat(order, durations)
        progress = np.concatenate([np.linspace(-0.5, 0.5, duration) for duration in durations])
        signal = _blend(centres[labels] + progress[:, None] * motions[labels])
        nuisance = 0.3 * random.normal(size=width) + _drifting_noise(random, signal.shape)
        features = (signal + noise * nuisance).astype(np.float32)
        part = "test" if index % 4 == 1 else "train"
        return Recording(f"generated_{index:03}", features, vocabulary[labels], {1: part})

    settings = Settings(fps=_FPS, background=DEFAULT_BACKGROUND)
    write_dataset(Path(folder), map(record, range(videos)), list(vocabulary), settings)
    return Path(folder)


def _draw_order(random: np.random.Generator, actions: int) -> np.ndarray:
    """The labels of a video's segments; 0 is the background, with which every video opens."""
    count = random.integers(2, min(5, max(2, actions - 1)) + 1)
    steps = list(1 + random.permutation(actions)[:count])
    if random.random() < 0.25:
        steps.append(steps[0])
    order = [0]
    for step in map(int, steps):
        order += [step, 0] if random.random() < 0.4 else [step]
    return np.array(order)


def _blend(signal: np.ndarray) -> np.ndarray:
    padded = np.pad(signal, ((1, 1), (0, 0)), mode="edge")
    return (padded[:-2] + 2 * signal + padded[2:]) / 4


def _drifting_noise(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """A first-order autoregressive process of unit variance."""
    noise = random.normal(size=shape)
    fresh = np.sqrt(1 - _NOISE_MEMORY**2)
    for frame in range(1, len(noise)):
        noise[frame] = _NOISE_MEMORY * noise[frame - 1] + fresh * noise[frame]
    return noise
