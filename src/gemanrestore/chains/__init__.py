"""Finite Markov chains: analysis, construction and simulation.

The topics follow Häggström, *Finite Markov Chains and Algorithmic Applications* (2002). Start at
`markov_chain.py`. Names are imported on first use, so the analysis of a chain never loads Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
