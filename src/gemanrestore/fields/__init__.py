"""Markov random fields on the pixel lattice. Start with `reference`: Gibbs sampling in NumPy."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
