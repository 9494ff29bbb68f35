"""The lab's Metropolis-Hastings view: a formula, and a step size that the user varies."""

import numpy as np

import gemanrestore as gr
from gemanrestore.lab import page

EXAMPLE = "exp(-x^2/2) * (1 + 0.5*cos(3*x))"
STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1.5, 2, 2.5, 3, 5, 10, 20, 50, 100)
CHAIN_COUNT, DRAW_COUNT, WARMUP, TRACE_LENGTH, SEED = 4, 5000, 500, 400, 0


class MetropolisView:
    """A one-dimensional density, with its quadrature and the chains' initial positions."""

    def __init__(self, density: str, log: bool = False) -> None:
        self.formula = gr.Formula(density, log=log)
        if len(self.formula.variables) > 1:
            raise ValueError("the lab samples one variable: use `gemanrestore sample` for more")
        pilot = gr.metropolis(self.formula, self.formula.find_starts(CHAIN_COUNT, SEED), rng=SEED)
        self.exact = gr.mcmc.normalize_density(self.formula, pilot.draws)
        # With dispersed starts, R-hat detects chains that have not mixed.
        starts = self.exact.compute_quantile(np.linspace(0.02, 0.98, CHAIN_COUNT))[:, None]
        is_in_support = np.isfinite(self.formula(starts))[:, None]
        self.starts = np.where(is_in_support, starts, pilot.draws[:, -1])

    def html(self, step_size: float) -> str:
        """Run a random walk, and return its statistics, histogram, traces and warnings."""
        walk = gr.RandomWalk(step_size)
        run = gr.metropolis(
            self.formula, self.starts, draws=DRAW_COUNT, warmup=WARMUP, proposal=walk, rng=SEED
        )
        draws, summary = run.draws[..., 0], run.summary()
        low, q1, q3, high = self.exact.compute_quantile([0.0005, 0.25, 0.75, 0.9995])
        margin = 5 * (q3 - q1)  # heavy tails would compress most of the mass into one bin
        edges = np.linspace(max(low, q1 - margin), min(high, q3 + margin), 61)
        heights = np.histogram(draws, edges)[0] / draws.size / np.diff(edges)
        x = np.linspace(edges[0], edges[-1], 400)
        density = np.interp(x, self.exact.x, self.exact.density).clip(max=3 * heights.max() or None)
        statistics = {
            "acceptance rate": f"{run.acceptance_rate:.3f}",
            "R-hat": f"{summary.rhat[0]:.3f}",
            "effective draws": f"{summary.ess_bulk[0]:,.0f}",
            "mean": f"{draws.mean():.3g}",
            "variance": f"{draws.var():.3g}",
        }
        title = f"{draws.size:,} draws, and the density by quadrature"
        histogram = page.render_chart(title, [(x, density)], bars=(edges, heights))
        lines = [(np.arange(TRACE_LENGTH), chain[:TRACE_LENGTH]) for chain in draws]
        title = f"The first {TRACE_LENGTH} draws of chains"
        traces = page.render_chart(title, lines, legend=range(CHAIN_COUNT))
        warnings = "".join(map(page.render_paragraph, summary.warnings))
        return page.render_statistics(statistics) + page.render_row(histogram, traces) + warnings
