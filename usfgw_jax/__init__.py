"""Weakly supervised action alignment by unbalanced spectral fused Gromov-Wasserstein transport."""

import lazy_loader

# The public names are those of __init__.pyi, where editors and type checkers see them too. They
# load on first use, so that the command line starts without importing JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
