import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from huggingface_hub import snapshot_download
from PIL import Image

from tests.video.samples import plain, reference_pictures, render
from usfgw_jax import InputError
from usfgw_jax.data.features.model_name import DEFAULT_MODEL, DEFAULT_REVISION
from usfgw_jax.data.settings import read_settings
from usfgw_jax.video.checkpoint import FILES, load_checkpoint
from usfgw_jax.video.extractor import Extractor

# The `pooler_output` of Transformers 5.27.1 (AutoImageProcessor, AutoModel; PyTorch 2.13, float32)
# on `reference_pictures()`, for the tiny model and for facebook/dinov2-small.
REFERENCE = Path(__file__).with_name("reference_features.npz")


@pytest.fixture(params=["bfloat16", "float32"])
def precision(request):
    return request.param


def assert_matches_reference(model, key, precision):
    features = Extractor(model, precision).picture_features(reference_pictures())
    with np.load(REFERENCE) as saved:
        errors = np.linalg.norm(features - saved[key], axis=1) / np.linalg.norm(saved[key], axis=1)
    assert errors.max() < 0.02  # which implies a cosine above 0.9997


def test_the_tiny_model_matches_the_reference(tiny_model, precision):
    assert_matches_reference(tiny_model, "tiny", precision)


def test_the_published_model_matches_the_reference(precision):
    try:
        snapshot_download(DEFAULT_MODEL, revision=DEFAULT_REVISION, allow_patterns=list(FILES))
    except OSError as error:
        pytest.skip(f"needs {DEFAULT_MODEL} from huggingface.co: {error}")
    stored = read_settings(Path(__file__).with_name("stored_features")).extractor
    assert_matches_reference(stored, "small", precision)


def test_rows_follow_the_video_across_batches_and_held_frames(tiny_model, tmp_path):
    colours = np.random.default_rng(0).integers(256, size=(7, 3))
    path = render(tmp_path / "v.mp4", [plain(colour) for colour in colours], rate=2)
    extractor = Extractor(tiny_model)
    features = extractor.video_features(path, fps=4)
    alone = np.concatenate(
        [extractor.picture_features([Image.fromarray(plain(c))]) for c in colours]
    )
    nearest = np.linalg.norm(features[:, None] - alone, axis=2).argmin(axis=1)
    assert (features.dtype, nearest.tolist()) == (np.float32, np.arange(7).repeat(2).tolist())


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", None, "no model.safetensors"),
        ("model.safetensors", "half a download", "damaged"),
        ("config.json", "{", "damaged"),
        ("config.json", '{"model_type": "vit"}', "only DINOv2"),
    ],
)
def test_a_bad_model_folder_is_named(tiny_model, tmp_path, file, content, message):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / file).unlink()
    if content:
        (folder / file).write_text(content)
    with pytest.raises(InputError, match=f"{folder}: .*{message}"):
        Extractor(str(folder))


def test_a_mistyped_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere: not a folder"):
        Extractor(str(tmp_path / "nowhere"))


def test_a_dropped_download_is_a_clear_error(monkeypatch):
    def drop(repository, file, revision):
        raise RuntimeError(f"peer closed connection at {revision}")

    monkeypatch.setattr("usfgw_jax.video.checkpoint.hf_hub_download", drop)
    with pytest.raises(InputError, match=f"peer closed connection at {DEFAULT_REVISION}"):
        Extractor(f"{DEFAULT_MODEL}@25d6758d3747")


def test_any_model_is_asked_for_again_at_the_same_revision(tiny_model, tmp_path, monkeypatch):
    snapshot, asked = shutil.copytree(tiny_model, tmp_path / ("a" * 40)), []

    def download(repository, file, revision):
        asked.append(revision)
        return snapshot / file

    monkeypatch.setattr("usfgw_jax.video.checkpoint.hf_hub_download", download)
    Extractor(Extractor("some/model").name)
    assert asked == [None] + ["a" * 40] * 5


def test_float32_products_are_not_rounded_on_an_accelerator(tiny_model, precision):
    checkpoint = load_checkpoint(tiny_model, precision)
    arguments = {"params": checkpoint.parameters}, np.zeros((1, 32, 32, 3), np.float32)
    program = jax.export.export(jax.jit(checkpoint.network.apply), platforms=["tpu"])(*arguments)
    products = [line for line in program.mlir_module().splitlines() if "stablehlo.dot" in line]
    exact = ["HIGHEST" in line for line in products]
    assert exact[0]  # the patches' projection
    assert all(exact) == (precision == "float32")
