"""Weakly supervised action alignment by unbalanced spectral fused Gromov-Wasserstein transport.

Features are always frames by channels. Bad input raises `InputError`.

Example:
    The examples of all public names take these for granted: `aligner` was trained on generated
    data and kept in the folder `run`, `video` is a held-out video, and `retriever` is a toy model.

    >>> import numpy as np
    >>> import usfgw_jax as uf
    >>> dataset, run = uf.generate_dataset("toy", videos=32, frames=50), "run"
    >>> aligner = uf.train(dataset, uf.Config(min_steps=150), out=run)
    >>> video = uf.open_dataset(dataset, part="test").videos[0]
    >>> pairs = list(np.random.default_rng(0).normal(size=(2, 12, 3))), ["rain", "snow"]
    >>> tiny = uf.RetrievalConfig(steps=2, width=8, layers=0, code_size=8)
    >>> retriever = uf.train_retrieval(pairs, tiny, out="retrieval-run")
"""

import lazy_loader

# The public names are those of __init__.pyi, where editors and type checkers see them too. They
# load on first use, so that the command line starts without importing JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
