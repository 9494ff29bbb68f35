"""The flags that control how a figure displays images."""

import argparse
import math
from typing import Any


def add_display_flags(parser: argparse._ActionsContainer) -> None:
    """Add ``--display-range`` and ``--invert-display``."""
    parser.add_argument(
        "--display-range",
        type=_parse_display_range,
        metavar="BLACK,WHITE",
        help="the values drawn as black and white (default: inferred); "
        "for a negative value, write --display-range=-1,1",
    )
    parser.add_argument(
        "--invert-display", action="store_true", help="draw high values dark in figures"
    )


def get_display_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the flags as keyword arguments of the plot functions."""
    return {"display_range": arguments.display_range, "invert": arguments.invert_display}


def _parse_display_range(text: str) -> tuple[float, float]:
    error = argparse.ArgumentTypeError(f"expected BLACK,WHITE with BLACK < WHITE; got {text!r}")
    try:
        black, white = map(float, text.split(","))
    except ValueError:
        raise error from None
    if not -math.inf < black < white < math.inf:
        raise error
    return black, white
