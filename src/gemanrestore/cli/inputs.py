"""The input images of the commands: their flags, and how they are loaded."""

import argparse
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import gemanrestore as gr
from gemanrestore.cli import specs

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from gemanrestore.files.metadata import ImageMetadata
    from gemanrestore.restoration.forward_model import Sensor


_TABLE_FLAGS = {
    "index_column": "the first column of a text matrix holds row numbers, not pixels",
    "header_row": "the first row of a text matrix holds column numbers, not pixels",
    "margins": "the empty outer rows and columns of a text matrix are not missing pixels",
}


class InputFile(NamedTuple):
    """An input as it was read. `image` differs from `stored` only by ``--no-alpha``."""

    image: NDArray[Any]
    stored: NDArray[Any]
    metadata: ImageMetadata

    def clip(self, image: NDArray[Any]) -> NDArray[Any]:
        """Clip an integer image to the file's range, which may be narrower than its dtype's."""
        max_value = self.metadata.max_value
        return image.clip(max=max_value) if max_value and image.dtype.kind == "u" else image


class Inputs(NamedTuple):
    """What the input flags specify. `noisy` is the file's image after any ``--add-noise``."""

    file: InputFile
    noisy: NDArray[Any]
    reference: NDArray[Any] | None
    missing: NDArray[Any] | None
    blur: NDArray[Any] | None
    sensor: Sensor | None
    seed: int


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say how an input is read."""
    add = parser.add_argument_group("reading the input").add_argument
    add("--frame", type=int, metavar="N", help="the frame of a file that has several, from 0")
    add("--variable", metavar="NAME", help="the variable of a .mat or .npz file that has several")
    add("--no-alpha", action="store_true", help="a fourth channel is data, not transparency")
    for name, description in _TABLE_FLAGS.items():
        add(f"--{name.replace('_', '-')}", action=argparse.BooleanOptionalAction, help=description)


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    """Add the reading flags, the reference and ``--add-noise``."""
    add_reading_flags(parser)
    add = parser.add_argument_group("the reference").add_argument
    add("--reference", type=Path, metavar="CLEAN", help="score the result against this image")
    add("--reference-variable", metavar="NAME", help="the variable of a .mat or .npz reference")
    add("--reference-frame", type=int, metavar="N", help="the frame of a reference with several")
    add("--invert-reference", action="store_true", help="swap black and white in the reference")
    add("--add-noise", metavar="SPEC", help="degrade a clean input first; it becomes the reference")


def add_mask_flags(parser: argparse._ActionsContainer) -> None:
    """Add ``--missing`` and ``--known``."""
    add = parser.add_mutually_exclusive_group().add_argument
    add("--missing", type=Path, metavar="MASK", help="an image that is non-zero at missing pixels")
    add("--known", type=Path, metavar="MASK", help="an image that is zero at missing pixels")


def list_input_paths(arguments: argparse.Namespace) -> list[Path | None]:
    """Return the files that the flags name, which no output may replace."""
    return [vars(arguments).get(name) for name in ("reference", "missing", "known", "blur")]


def read_input_file(
    arguments: argparse.Namespace, path: Path, frame: int | None = None, variable: str | None = None
) -> InputFile:
    """Read an image as the reading flags specify."""
    table_options = {name: getattr(arguments, name) for name in _TABLE_FLAGS}
    stored, metadata = gr.files.read_image_with_metadata(path, frame, variable, **table_options)
    is_multichannel = arguments.no_alpha and stored.ndim == 3
    image = stored.view(gr.files.MultichannelImage) if is_multichannel else stored
    return InputFile(image, stored, metadata)


def load_inputs(arguments: argparse.Namespace, source: Path) -> Inputs:
    """Read and validate `source`, the reference and the mask, and apply ``--add-noise``."""
    file = read_input_file(arguments, source, arguments.frame, arguments.variable)
    noisy, reference = file.image, _read_reference(arguments, source, file.image)
    blur, sensor = specs.parse_blur(arguments.blur), specs.parse_sensor(arguments.sensor)
    seed = gr.rng.resolve_seed(arguments.seed)
    if arguments.add_noise:
        reference = file.image if reference is None else reference
        # A sensor shrinks the range, so rounding its response would add quantization noise.
        clean = file.image.astype(float) if sensor else file.image
        noise = specs.parse_noise(arguments.add_noise)
        noisy = file.clip(gr.degrade(clean, noise, blur=blur, sensor=sensor, rng=seed))
    return Inputs(file, noisy, reference, _read_mask(arguments), blur, sensor, seed)


def _read_reference(
    arguments: argparse.Namespace, source: Path, image: NDArray[Any]
) -> NDArray[Any] | None:
    """Read ``--reference``, which is by default another variable or frame of `source`."""
    frame, variable = arguments.reference_frame, arguments.reference_variable
    if arguments.reference is None and frame is None and variable is None:
        if arguments.invert_reference:
            raise ValueError("--invert-reference requires --reference")
        return None
    if arguments.reference is None:
        frame = arguments.frame if frame is None else frame
        variable = variable or arguments.variable
    file = read_input_file(arguments, arguments.reference or source, frame, variable)
    gr.evaluation.validate_reference(image, file.image)
    reference = _invert_image(file) if arguments.invert_reference else file.image
    if hint := gr.evaluation.detect_inversion(image, reference):
        remedy = "remove" if arguments.invert_reference else "pass"
        warnings.warn(f"{source}: {hint}. If so, {remedy} --invert-reference", stacklevel=1)
    return reference


def _invert_image(file: InputFile) -> NDArray[Any]:
    """Exchange the levels of a binary image, or reflect any other within its nominal range."""
    from gemanrestore._image.layout import to_channels_last
    from gemanrestore._image.value_range import infer_nominal_range

    pixels, layout = to_channels_last(file.image)
    black, white = float(pixels.min()), float(pixels.max())
    if ((pixels != black) & (pixels != white)).any():
        max_value = file.metadata.max_value
        black, white = (0, max_value) if max_value else infer_nominal_range(pixels)
    return layout.to_image(black + white - pixels.astype(float))


def _read_mask(arguments: argparse.Namespace) -> NDArray[Any] | None:
    if not (path := vars(arguments).get("missing") or vars(arguments).get("known")):
        return None
    mask = read_input_file(arguments, path).stored
    is_marked: NDArray[Any] = mask[..., :3].any(axis=-1) if mask.ndim == 3 else mask != 0
    return is_marked if arguments.missing else ~is_marked
