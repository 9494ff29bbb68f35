"""The standard results about a chain, as data and as text."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from gemanrestore._utils.formatting import Block, BlockReprMixin
from gemanrestore.chains import formatting
from gemanrestore.chains.arrays import Matrix
from gemanrestore.chains.formatting import format_classes, format_list, format_number

REPORTED_ATTRIBUTES = (
    *("states", "classes", "closed_classes", "transient_states", "absorbing_states"),
    *("is_irreducible", "is_absorbing", "period", "periods", "is_ergodic", "is_reversible"),
    *("stationary", "stationary_distributions", "return_times", "absorption_times"),
    *("absorption_probabilities", "spectral_gap", "eigenvalues", "quasi_stationary"),
)
# These take many matrix products, so a report omits them above `MAX_FULL_REPORT_STATES`.
EXPENSIVE_RESULTS = "mixing_time", "spectral_gap", "eigenvalues", "quasi_stationary"
MAX_FULL_REPORT_STATES = 1000


class ChainReport(BlockReprMixin):
    """The classes, stationary distributions and convergence of a chain.

    `MarkovChain.report` creates it. It prints as text, and as HTML in a notebook.

    Parameters
    ----------
    matrix : ndarray or scipy.sparse.csr_array
        The transition matrix.
    epsilon : float
        The total-variation distance that defines the mixing time.
    queries : mapping of str to callable
        For each result's name, a function that returns it or raises ValueError.

    Attributes
    ----------
    results : dict
        Each result, under the name of its `MarkovChain` attribute. None if it is unavailable.
    unanswered : dict of str to str
        The reason for each unavailable result.

    Examples
    --------
    >>> from gemanrestore import MarkovChain
    >>> report = MarkovChain([[0, 1], [1, 0]]).report()
    >>> report.results["period"], report.results["mixing_time"]
    (2, None)
    >>> report.unanswered["mixing_time"]
    'there is no mixing time: the chain has period 2, so its distribution need not converge'
    """

    def __init__(self, matrix: Matrix, epsilon: float, queries: Mapping[str, Callable[[], Any]]):
        self._matrix, self.epsilon = matrix, epsilon
        self.results: dict[str, Any] = dict.fromkeys(queries)
        self.unanswered: dict[str, str] = {}
        if matrix.shape[0] > MAX_FULL_REPORT_STATES:
            self.unanswered |= dict.fromkeys(
                EXPENSIVE_RESULTS,
                f"above {MAX_FULL_REPORT_STATES:,} states, the mixing time, the eigenvalues and "
                "the quasi-stationary distribution are computed only on request, in Python",
            )
        for name in [name for name in queries if name not in self.unanswered]:
            try:
                self.results[name] = queries[name]()
            except ValueError as error:
                self.unanswered[name] = str(error)

    def to_blocks(self) -> list[Block]:
        """Return the paragraphs and tables of the report."""
        states = self.results["states"]
        return [
            f"A Markov chain on {len(states):,} state{'s' * (len(states) > 1)}.",
            formatting.build_matrix_table(states, self._matrix),
            *self._format_structure(),
            "",
            *self._format_stationary(),
            *self._format_convergence(),
        ]

    def _format_reasons(self, *names: str) -> list[str]:
        reasons = filter(None, map(self.unanswered.get, names))
        return [f"{reason[0].upper()}{reason[1:]}." for reason in reasons]

    def _format_structure(self) -> Iterator[Block]:
        results, period = self.results, self.results["period"]
        periodicity = "aperiodic" if period == 1 else f"periodic, with period {period}"
        if results["is_irreducible"]:
            yield "It is irreducible: every state can reach every other."
            yield f"It is {periodicity}, so it is {'ergodic' if period == 1 else 'not ergodic'}."
            return
        yield "It is not irreducible, so it is not ergodic."
        yield f"Communicating classes: {format_classes(results['classes'])}."
        yield f"Closed classes: {format_classes(results['closed_classes'])}."
        yield f"Transient states: {format_list(results['transient_states']) or 'none'}."
        yield f"Absorbing states: {format_list(results['absorbing_states']) or 'none'}."
        if results["is_absorbing"]:
            yield "It is an absorbing chain: every path ends in an absorbing state."
        else:
            yield f"On its closed classes it is {periodicity}."

    def _format_stationary(self) -> Iterator[Block]:
        results, closed_classes = self.results, self.results["closed_classes"]
        columns = {"stationary": results["stationary"]}
        if len(closed_classes) == 1:
            yield "It has one stationary distribution."
        else:
            yield "Each closed class has a stationary distribution. All others are their mixtures."
            if (distributions := results["stationary_distributions"]) is not None:
                columns["stationary in its class"] = distributions.sum(axis=0)
        columns["mean return time"] = results["return_times"]
        if results["transient_states"]:
            columns["mean time to absorption"] = results["absorption_times"]
            probabilities = results["absorption_probabilities"]
            if len(closed_classes) > 1 and probabilities is not None:
                for index, members in enumerate(closed_classes[:6]):
                    name = format_list(members) if len(members) < 4 else f"{members[0]}, ..."
                    columns[f"absorbed in {{{name}}}"] = probabilities[:, index]
            columns["quasi-stationary"] = results["quasi_stationary"]
        if columns := {name: values for name, values in columns.items() if values is not None}:
            yield formatting.build_state_table(results["states"], columns)
        yield from self._format_reasons("return_times", "absorption_times")
        yield from self._format_reasons("absorption_probabilities")
        if results["transient_states"] and len(results["states"]) <= MAX_FULL_REPORT_STATES:
            yield from self._format_reasons("quasi_stationary")

    def _format_convergence(self) -> Iterator[Block]:
        results = self.results
        if not results["is_reversible"]:
            yield "Detailed balance fails: the chain is not reversible."
            if (balance := results["detailed_balance"]) is not None:
                (i, j), forward, backward = balance["pair"], balance["forward"], balance["backward"]
                yield f"Largest imbalance: flow {forward:.4g} from {i} to {j}, {backward:.4g} back."
        elif results["transient_states"]:
            yield "Detailed balance holds on the closed classes."
        else:
            yield "Detailed balance holds: the chain is reversible."
        if (eigenvalues := results["eigenvalues"]) is not None:
            values = eigenvalues.round(7) + 0  # adding 0 turns -0.0 into 0.0
            texts = [f"{z.real:.4g}{z.imag:+.4g}i" if z.imag else f"{z.real:.4g}" for z in values]
            yield f"Eigenvalues: {format_list(texts, 8)}."
        if (spectral_gap := results["spectral_gap"]) is not None:
            yield f"Spectral gap: {format_number(spectral_gap)}."
        if (mixing_time := results["mixing_time"]) is not None:
            yield (
                f"Mixing time: {format_number(mixing_time)}. From that step on, for any start, the "
                f"total-variation distance to stationarity is at most {self.epsilon:g}."
            )
        yield from self._format_reasons("mixing_time")
