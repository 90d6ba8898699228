"""Generated videos, pictures and models for the tests."""

import json
from fractions import Fraction

import av
import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image
from safetensors.numpy import save_file


def plain(colour):
    return np.full((48, 64, 3), colour, np.uint8)


def render(path, pictures, *, rate=10, times=None, codec="h264", options=None, prepare=None):
    """Encode RGB arrays at a steady rate, or at the given times in seconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, _ = pictures[0].shape
    tick = Fraction(1, 1000 if times else rate)
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, rate, width=width, height=height)
        stream.codec_context.time_base = tick
        if prepare:
            prepare(stream)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            frame.pts, frame.time_base = round(times[index] / tick) if times else index, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def reference_pictures():
    """A photograph, upright and wide, and a smooth ramp, which is the hardest for rounding."""
    photo = Image.open(get_sample_data("grace_hopper.jpg"))
    return [photo, photo.resize((333, 187)), Image.linear_gradient("L").convert("RGB")]


def write_tiny_model(folder, seed=0):
    """A DINOv2 checkpoint with two narrow layers of random weights."""
    width, rng = 32, np.random.default_rng(seed)
    tensors = {
        "embeddings.cls_token": rng.normal(size=(1, 1, width)),
        "embeddings.mask_token": np.zeros((1, width)),
        "embeddings.position_embeddings": rng.normal(size=(1, 1 + 7 * 7, width)),
    }
    layers = {"embeddings.patch_embeddings.projection": (width, 3, 8, 8), "layernorm": (width,)}
    for block in "encoder.layer.0", "encoder.layer.1":
        for name in "attention.query", "attention.key", "attention.value", "output.dense":
            layers[f"{block}.attention.{name}"] = (width, width)
        layers[f"{block}.mlp.fc1"] = (2 * width, width)
        layers[f"{block}.mlp.fc2"] = (width, 2 * width)
        for number in 1, 2:
            layers[f"{block}.norm{number}"] = (width,)
            tensors[f"{block}.layer_scale{number}.lambda1"] = rng.uniform(0.5, 1.5, width)
    for name, shape in layers.items():
        tensors[f"{name}.weight"] = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        tensors[f"{name}.bias"] = 0.1 * rng.normal(size=shape[0])

    config = {
        "model_type": "dinov2",
        "hidden_size": width,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "mlp_ratio": 2,
        "patch_size": 8,
        "image_size": 56,
        "layer_norm_eps": 1e-6,
        "use_swiglu_ffn": False,
    }
    preprocessing = {
        "image_processor_type": "BitImageProcessor",
        "size": {"shortest_edge": 36},
        "crop_size": {"height": 32, "width": 32},
        "image_mean": [0.485, 0.456, 0.406],
        "image_std": [0.229, 0.224, 0.225],
    }
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    save_file(
        {key: t.astype(np.float32) for key, t in tensors.items()}, folder / "model.safetensors"
    )
    return str(folder)
