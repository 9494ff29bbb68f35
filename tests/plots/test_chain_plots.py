import numpy as np
import pytest
from exact_chains import FOUR_STATES

from gemanrestore import MarkovChain, plots
from gemanrestore.chains import Graph


def test_chain_plots_draw_exact_values():
    chain = MarkovChain(FOUR_STATES)
    times, distances = plots.chain_distance(chain, 0, 20).lines[0].get_data()
    np.testing.assert_allclose(distances, 0.9**times)
    times, absorbed = plots.chain_laws(chain, 0, 20).lines[3].get_data()
    np.testing.assert_allclose(absorbed, 1 - 0.9**times)
    assert len(plots.chain_graph(chain).patches) == 4 + 13


@pytest.mark.parametrize(
    "chain",
    [MarkovChain(np.eye(2), [r"$\nothing$", "_b"]), MarkovChain.random_walk(Graph.grid(40, 40))],
)
def test_chain_overview_handles_special_names_and_large_chains(chain):
    walk = chain.walk(rng=0)
    walk.run(30)
    figure = plots.chain_overview(chain, walk)
    figure.draw_without_rendering()
    assert figure.axes[1].lines[0].get_ydata().tolist() == walk.state_indices[0].tolist()
    assert len(figure.axes[2].get_legend().texts) == min(len(chain), 10)
