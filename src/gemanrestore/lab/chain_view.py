"""The lab's finite chain: one walk, simulated block by block, beside the exact distributions."""

import numpy as np

import gemanrestore as gr
from gemanrestore.lab import page

EXAMPLE = "0.2  0.5  0.2  0.1\n0.1  0.6  0.2  0.1\n0.3  0.3  0.3  0.1\n0    0    0    1"
MAX_STATES, MAX_STEPS = 100, 1_000_000
SEED = 1


def parse_matrix(text: str) -> gr.MarkovChain:
    """Parse a transition matrix with at most `MAX_STATES` states."""
    if len(chain := gr.files.parse_chain(text)) > MAX_STATES:
        raise ValueError(f"the lab shows up to {MAX_STATES} states: use `gemanrestore chain`")
    return chain


def parse_steps(text: str) -> int:
    """Parse the number of steps in a block."""
    if not (text.strip().isdecimal() and 1 <= int(text) <= MAX_STEPS):
        raise ValueError(f"steps must be an integer from 1 to {MAX_STEPS}; got {text!r}")
    return int(text)


class ChainView:
    """A walk and its history. Each restart uses the next seed, and so gives a different walk."""

    def __init__(self, chain: gr.MarkovChain, start: str, restart_count: int = 0) -> None:
        self.chain = chain
        self.walk = chain.walk(gr.files.parse_start(start, chain), rng=SEED + restart_count)
        self.history, self.last_block = {0: self.walk.frequencies}, self.walk.path

    def run_block(self, steps: int) -> None:
        """Advance the walk, and record its frequencies."""
        self.last_block = self.walk.run(steps)
        self.history[self.walk.steps] = self.walk.frequencies

    def render_html(self) -> str:
        """Return the table and the chart of the frequencies, and a summary of the chain."""
        chain, walk, stationary = self.chain, self.walk, self.chain.stationary_distributions
        distribution = chain.distribution(walk.initial, walk.steps)
        columns = {"frequency": walk.frequencies, "πₜ": distribution}
        for number, pi in enumerate(stationary[:4], 1):
            columns["stationary" if len(stationary) == 1 else f"stationary {number}"] = pi
        rows = [
            [state, walk.counts[i], *(f"{column[i]:.4f}" for column in columns.values())]
            for i, state in enumerate(chain.states)
        ]
        frequencies = np.transpose(list(self.history.values()))[: len(page.COLOURS)]
        lines = [(list(self.history), values) for values in frequencies]
        legend = chain.states[: len(lines)]
        chart = page.render_chart("Visit frequency by step", lines, legend=legend)
        statistics = {"blocks": len(self.history) - 1, "steps": walk.steps, "state": walk.state}
        last_states = " → ".join(map(str, self.last_block[-30:]))
        return (
            page.render_statistics({name: str(value) for name, value in statistics.items()})
            + page.render_row(page.render_table([["state", "visits", *columns], *rows]), chart)
            + page.render_paragraph(f"Latest states: {last_states}")
            + page.render_paragraph(self._format_summary())
        )

    def _format_summary(self) -> str:
        if len(classes := self.chain.closed_classes) > 1:
            return f"There are {len(classes)} closed classes, each with a stationary distribution."
        if not self.chain.is_irreducible:
            states = ", ".join(map(str, classes[0]))
            return f"The chain is not irreducible: the walk is absorbed in {{{states}}}."
        if self.chain.period > 1:
            return f"The period is {self.chain.period}: the frequencies converge, but πₜ need not."
        return "The chain is ergodic: the frequencies and πₜ both converge to stationarity."
