"""Bayesian image restoration after Geman and Geman, finite Markov chains and MCMC samplers.

Names load on first use, from the list in ``__init__.pyi``, so that importing the package is quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
