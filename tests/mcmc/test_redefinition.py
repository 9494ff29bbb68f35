"""A function or class that the user redefines, as in a notebook, never runs its previous code."""

import runpy

import numpy as np
import pytest

import gemanrestore as gr

ONE_STEP = {"x0": [[0.0]], "warmup": 0, "draws": 1}
PROPOSAL_SOURCE = """
import numba
import gemanrestore as gr
from gemanrestore._jit import jit_entry_point

class Shift(gr.mcmc.Proposal):
    @staticmethod
    @{decorator}
    def propose(state, step_size, pointers):
        state.proposed.position[0] = state.current.position[0] + {offset}
        return 0
"""
FUNCTION_SOURCE = """
from numba import njit

OFFSET = {offset}
log_density = njit(lambda x: OFFSET - x[0] ** 2)
conditional = njit(lambda x, rng: OFFSET)
"""


@pytest.mark.parametrize("decorator", ["numba.njit", "jit_entry_point()"])
def test_redefined_proposal_subclass_is_recompiled(tmp_path, decorator):
    path, increasing = tmp_path / "proposal.py", gr.Formula("x", log=True)
    for offset in (1.5, 2.5):
        path.write_text(PROPOSAL_SOURCE.format(decorator=decorator, offset=offset))
        proposal = runpy.run_path(str(path))["Shift"]()
        assert gr.metropolis(increasing, proposal=proposal, **ONE_STEP).draws.item() == offset
        assert proposal.propose.overloads  # it ran compiled


def assert_functions_use_offset(namespace, offset):
    run = gr.metropolis(namespace["log_density"], **ONE_STEP, proposal=gr.RandomWalk(1e-9))
    np.testing.assert_allclose(run.statistics["lp"], offset)
    assert gr.gibbs([namespace["conditional"]], **ONE_STEP).draws.item() == offset


def test_redefined_or_recompiled_function_is_used():
    namespace = {"__name__": "notebook"}
    for offset in (1.5, 2.5):
        exec(FUNCTION_SOURCE.format(offset=offset), namespace)
        assert_functions_use_offset(namespace, offset)
    namespace["OFFSET"] = 100.5
    namespace["log_density"].recompile()
    namespace["conditional"].recompile()
    assert_functions_use_offset(namespace, 100.5)
