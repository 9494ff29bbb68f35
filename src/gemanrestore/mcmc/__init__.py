"""Markov chain Monte Carlo for any density that is known up to a constant.

Each algorithm is a transition kernel whose ``take_step`` updates a `state.ChainState` in place:
start at ``_metropolis.py``. The same source runs compiled if all of the user's functions are, and
interpreted otherwise. ``runner.py`` adds the warm-up, thinning and threads.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
