"""Open the interactive lab in a browser: restoration, a finite chain and Metropolis-Hastings.

The page is served to this computer only, at a URL with a random token. Ctrl-C stops it.
"""

import argparse
import os
import runpy
import sys
import threading
from importlib import resources

from gemanrestore._utils.validation import import_extra, validate_integer
from gemanrestore.cli.console import show_progress


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags to `parser`."""
    parser.add_argument("--port", type=int, metavar="N", help="the TCP port (default: a free one)")
    parser.add_argument(
        "--no-browser", action="store_true", help="print the URL without opening it"
    )


def run(arguments: argparse.Namespace) -> None:
    """Serve the lab until Ctrl-C."""
    os.environ["MARIMO_SERVER_SKIP_UPDATE_CHECK"] = "1"
    import_extra("marimo", "lab")
    app = resources.files("gemanrestore.lab") / "app.py"
    sys.argv = ["marimo", "run", str(app), "--host", "127.0.0.1", "--token"]
    sys.argv += ["--no-sandbox", "--no-check"] + ["--headless"] * arguments.no_browser
    if arguments.port is not None:
        sys.argv += ["--port", str(validate_integer("--port", arguments.port, 1, 65535))]
    threading.Thread(target=_precompile_views, daemon=True).start()
    runpy.run_module("marimo", run_name="__main__")


@show_progress()
def _precompile_views() -> None:
    """Run each view once, so that no control has to wait for Numba."""
    from gemanrestore.lab import chain_view, metropolis_view, restoration_view

    def run_sweep(sample_name: str, noise_name: str) -> None:
        thumbnail = restoration_view.load_sample_image(sample_name)[::8, ::8]
        restoration_view.RestorationView(thumbnail, noise_name, 0.2).run_sweep(1, 1)

    run_sweep(restoration_view.SAMPLE_NAMES[0], restoration_view.NOISE_NAMES[0])
    walk = chain_view.ChainView(chain_view.parse_matrix(chain_view.EXAMPLE), "0")
    walk.run_block(10)
    walk.render_html()
    metropolis_view.MetropolisView(metropolis_view.EXAMPLE).html(1)
    for sample_name in restoration_view.SAMPLE_NAMES:
        for noise_name in restoration_view.NOISE_NAMES:
            run_sweep(sample_name, noise_name)
