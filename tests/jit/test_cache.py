"""Compiled code is never stale, and a corrupt cache entry is recompiled."""

import os
import shutil
import subprocess
import sys
from typing import NamedTuple, Protocol

import pytest

from gemanrestore._jit import jit_entry_point, jit_methods, pin_tuple_versions, static_dispatch

# A kernel and a likelihood in separate modules. The likelihood's module imports no compiler code.
KERNEL_SOURCE = """
from gemanrestore._jit import jit_entry_point, static_dispatch

@static_dispatch
def compute_cost(term):
    return term.compute_cost()

@jit_entry_point()
def evaluate(term):
    return compute_cost(term)
"""
TERM_SOURCE = """
from typing import NamedTuple

class Term(NamedTuple):
    weight: float

    def compute_cost(self):
        return {factor} * self.weight
"""
PROGRAM = """
{setup}
from gemanrestore.kernel import evaluate
from {term_module} import Term
print(evaluate(Term(1.0)), sum(evaluate.stats.cache_hits.values()))
"""


class Installation:
    """A copy of the package in which modules can be edited, with its own cache directory."""

    def __init__(self, source_directory, directory):
        self.directory, self.package = directory, directory / "gemanrestore"
        shutil.copytree(source_directory / "_jit", self.package / "_jit")
        (self.package / "__init__.py").touch()
        (self.package / "kernel.py").write_text(KERNEL_SOURCE)

    def write_term(self, path, factor):
        (self.directory / path).write_text(TERM_SOURCE.format(factor=factor))

    def run_kernel(self, term_module="gemanrestore.term", setup=""):
        """Return the kernel's result in a new process, and whether it came from the cache."""
        program = PROGRAM.format(term_module=term_module, setup=setup)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(self.directory / "cache")}
        argv = [sys.executable, "-B", "-c", program]
        output = subprocess.check_output(argv, cwd=self.directory, env=environment, text=True)
        value, hit_count = output.split()
        return float(value), int(hit_count) > 0

    def list_entries(self):
        return list((self.directory / "cache").rglob("*.nbc"))


@pytest.fixture
def installation(root, tmp_path):
    installation = Installation(root / "src" / "gemanrestore", tmp_path)
    installation.write_term("gemanrestore/term.py", factor=2)
    return installation


def test_cache_is_invalidated_by_edit_to_likelihood_module(installation):
    assert installation.run_kernel() == (2, False)
    assert installation.run_kernel() == (2, True)
    installation.write_term("gemanrestore/term.py", factor=3)
    assert installation.run_kernel() == (3, False)
    assert len(installation.list_entries()) == 1


def test_cache_is_bypassed_after_edit_during_process(installation):
    assert installation.run_kernel() == (2, False)
    edit = f"open('gemanrestore/term.py', 'w').write({TERM_SOURCE.format(factor=3)!r})"
    assert installation.run_kernel(setup=f"import gemanrestore._jit; {edit}") == (3, False)
    installation.write_term("gemanrestore/term.py", factor=2)
    assert installation.run_kernel() == (2, True)


def test_cache_does_not_store_user_prior(installation):
    for factor in (4, 5):
        installation.write_term("user_prior.py", factor)
        assert installation.run_kernel("user_prior") == (factor, False)


def test_cache_is_invalidated_by_numba_upgrade(installation):
    assert installation.run_kernel() == (2, False)
    assert installation.run_kernel(setup="import numba; numba.__version__ += '.1'") == (2, False)


@pytest.mark.parametrize("corruption", ["truncated", "overwritten"])
def test_cache_replaces_corrupt_entry(installation, corruption):
    installation.run_kernel()
    [entry] = installation.list_entries()
    content = entry.read_bytes()
    first_half = content[: len(content) // 2]
    entry.write_bytes(first_half if corruption == "truncated" else first_half.ljust(len(content)))
    assert installation.run_kernel() == (2, False)
    assert installation.run_kernel() == (2, True)


NOTEBOOK_CELL = """
class Neighbourhood(NamedTuple):
    weight: float

    def compute_energy(self):
        return SCALE * self.weight

class NotebookPrior(NamedTuple):
    weight: float

    def gather(self):
        return Neighbourhood({factor} * self.weight)
"""


@static_dispatch
def gather(prior):
    return prior.gather()


@static_dispatch
def compute_energy(neighbourhood):
    return neighbourhood.compute_energy()


@jit_entry_point()
def evaluate_by_functions(prior):
    return compute_energy(gather(prior))


@jit_methods
class NotebookInterface(Protocol):
    def gather(self): ...

    def compute_energy(self): ...


@jit_entry_point()
def evaluate_by_methods(prior):
    return prior.gather().compute_energy()


@pytest.mark.parametrize("evaluate", [evaluate_by_functions, evaluate_by_methods])
def test_pin_tuple_versions_recompiles_prior_edited_in_notebook(evaluate):
    namespace = {"NamedTuple": NamedTuple, "SCALE": 1.0, "__name__": "__main__"}

    def evaluate_prior():
        return evaluate(pin_tuple_versions(namespace["NotebookPrior"](1.0)))

    for factor in (2, 3):
        exec(NOTEBOOK_CELL.format(factor=factor), namespace)
        assert evaluate_prior() == factor
    namespace["SCALE"] = 10.0
    assert evaluate_prior() == 30
    signature_count = len(evaluate.signatures)
    assert evaluate_prior() == 30
    assert len(evaluate.signatures) == signature_count


def test_jit_methods_calls_tuple_without_fields():
    class Empty(NamedTuple):
        def gather(self):
            return self

        def compute_energy(self):
            return 7

    assert evaluate_by_methods(Empty()) == 7
