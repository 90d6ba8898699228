"""A DINOv2 checkpoint in the Hugging Face format: finding it, identifying it and reading it."""

import hashlib
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict
from huggingface_hub import hf_hub_download
from numpy.typing import DTypeLike
from safetensors import SafetensorError
from safetensors.numpy import load_file

from usfgw_jax.data.features.model_name import (
    DEFAULT_MODEL,
    DEFAULT_REVISION,
    DIGEST_LENGTH,
    ModelName,
    Precision,
)
from usfgw_jax.data.text import read_text
from usfgw_jax.errors import InputError
from usfgw_jax.video.dinov2 import Dinov2

FILES = CONFIG, PREPROCESSING, WEIGHTS = (
    "config.json",
    "preprocessor_config.json",
    "model.safetensors",
)

# Levels of the checkpoint's names that have no layer of their own here.
_GROUPS = {
    "embeddings",
    "patch_embeddings",
    "encoder",
    "layer",
    "attention",
    "output",
    "mlp",
    "lambda1",
}


@dataclass(frozen=True)
class Checkpoint:
    name: ModelName
    network: Dinov2
    parameters: dict[str, Any]
    shortest_edge: int  # a picture is scaled to this, and then cropped to `side`
    side: int
    mean: np.ndarray
    deviation: np.ndarray


def load_checkpoint(model: str, precision: Precision | None) -> Checkpoint:
    """Read a model from a folder or the hub, with its layers' matrices in this `precision`.

    A name with a digest must still have that digest.
    """
    wanted = ModelName.parse(model)
    if Path(wanted.source).is_dir():
        folder = Path(wanted.source).resolve()
        name = ModelName(str(folder))
    else:
        pinned = DEFAULT_REVISION if wanted.source == DEFAULT_MODEL else None
        folder = _download(wanted.source, wanted.revision or pinned)
        # The cache names a folder for its commit. With that, later edits on the hub change nothing.
        name = ModelName(wanted.source, None if folder.name == pinned else folder.name)
    name = name._replace(digest=_digest(folder), precision=precision or wanted.precision)
    if wanted.digest not in (None, name.digest):
        raise InputError(
            f"{wanted.source}: this model has changed since it made the features "
            f"(its digest was {wanted.digest} and is {name.digest})"
        )
    try:
        return _read(folder, name)
    except (KeyError, TypeError, json.JSONDecodeError, SafetensorError) as error:
        raise InputError(f"{folder}: a damaged DINOv2 checkpoint: {error!r}") from error


def _download(repository: str, revision: str | None) -> Path:
    try:
        for file in FILES:
            folder = Path(hf_hub_download(repository, file, revision=revision)).parent
            revision = folder.name
    # The client lets through the errors of its HTTP and Xet libraries, which vary by its version.
    except Exception as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{repository}: not a folder, and not to be had from huggingface.co ({cause})"
        ) from error
    return folder


def _digest(folder: Path) -> str:
    whole = hashlib.sha256()
    for name in FILES:
        if not (folder / name).is_file():
            raise InputError(f"{folder}: no {name}; a model's folder holds {', '.join(FILES)}")
        with (folder / name).open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:DIGEST_LENGTH]


def _read(folder: Path, name: ModelName) -> Checkpoint:
    config, pictures = (json.loads(read_text(folder / file)) for file in (CONFIG, PREPROCESSING))
    if config["model_type"] != "dinov2" or config["use_swiglu_ffn"]:
        raise InputError(f"{name.source}: only DINOv2 small, base and large are supported")
    network = Dinov2(
        width=config["hidden_size"],
        depth=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        patch=config["patch_size"],
        mlp_width=int(config["hidden_size"] * config["mlp_ratio"]),
        epsilon=config["layer_norm_eps"],
    )
    side = pictures["crop_size"]["height"]
    return Checkpoint(
        name=name,
        network=network,
        parameters=_parameters(
            load_file(folder / WEIGHTS), side // network.patch, jnp.dtype(name.precision)
        ),
        shortest_edge=pictures["size"]["shortest_edge"],
        side=side,
        mean=np.array(pictures["image_mean"], np.float32),
        deviation=np.array(pictures["image_std"], np.float32),
    )


def _parameters(tensors: dict[str, np.ndarray], grid: int, precision: DTypeLike) -> dict[str, Any]:
    flat = {}
    for key, tensor in tensors.items():
        *layers, leaf = (level for level in key.split(".") if level not in _GROUPS)
        tensor = tensor.astype(np.float32, copy=False)
        if leaf == "position_embeddings":
            tensor = _resize_positions(tensor, grid)
        elif leaf == "weight" and tensor.ndim == 1:
            leaf = "scale"
        elif leaf == "weight":
            # Rounding the pixels would add texture to a smooth wall.
            dtype = np.float32 if layers == ["projection"] else precision
            leaf, tensor = "kernel", tensor.reshape(len(tensor), -1).T.astype(dtype)
        flat[*layers, leaf] = tensor
    return unflatten_dict(flat)


def _resize_positions(positions: np.ndarray, grid: int) -> np.ndarray:
    """Fit the patches' position embeddings, trained on larger images, to a grid of this side."""
    summary, patches = positions[0, :1], positions[0, 1:]
    trained = math.isqrt(len(patches))
    weights = _bicubic_weights(trained, grid)
    return np.concatenate([summary, np.kron(weights, weights) @ patches])[None].astype(np.float32)


def _bicubic_weights(old: int, new: int) -> np.ndarray:
    """PyTorch's bicubic resampling as a matrix. Its kernel has a = -0.75; JAX's has -0.5."""
    a = -0.75
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres) + np.arange(-1, 3)
    x = np.abs(taps - centres)
    kernel = np.where(x <= 1, ((a + 2) * x - a - 3) * x**2 + 1, a * (((x - 5) * x + 8) * x - 4))
    return np.einsum("nt,nto->no", kernel, np.eye(old)[taps.clip(0, old - 1).astype(int)])
