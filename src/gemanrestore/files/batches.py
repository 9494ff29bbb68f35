"""The output path of each input in a batch."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from gemanrestore._utils.validation import validate_choice
from gemanrestore.files.images import IMAGE_SUFFIXES
from gemanrestore.files.output import FilePath, validate_output_paths


def plan_batch(
    inputs: Sequence[FilePath], output_directory: Path, suffix: str | None = None
) -> dict[Path, Path]:
    """Map each input file, and each image in an input directory, to a path in `output_directory`.

    An output has its input's name, with `suffix` if that is given. Where two names are equal,
    ignoring case, the later gets ``-2``, ``-3`` and so on. The directory is created if necessary.
    """
    sources = list(dict.fromkeys(source for path in inputs for source in _list_images(Path(path))))
    has_image_suffix = output_directory.suffix.lower() in IMAGE_SUFFIXES
    if (has_image_suffix or output_directory.exists()) and not output_directory.is_dir():
        raise ValueError(f"a batch requires an output directory; got the file {output_directory}")
    suffix = suffix and validate_choice("suffix", "." + suffix.lower().lstrip("."), IMAGE_SUFFIXES)
    suffixes = {source: suffix or _choose_lossless_suffix(source) for source in sources}
    reserved_names = {(source.stem + suffixes[source]).casefold() for source in sources}
    copy_counts: Counter[str] = Counter()
    outputs = {}
    for source, output_suffix in suffixes.items():
        name = source.stem + output_suffix
        key = name.casefold()
        while copy_counts[key] and name.casefold() in reserved_names:
            copy_counts[key] += 1
            name = f"{source.stem}-{copy_counts[key]}{output_suffix}"
        copy_counts[key] = max(1, copy_counts[key])
        outputs[source] = output_directory / name
    output_directory.mkdir(parents=True, exist_ok=True)
    validate_output_paths(outputs.values(), sources)
    return outputs


def _choose_lossless_suffix(source: Path) -> str:
    """Return the suffix of `source` if it names a lossless format, and otherwise ``.png``."""
    suffix = source.suffix.lower()
    return source.suffix if suffix in IMAGE_SUFFIXES and "jp" not in suffix else ".png"


def _list_images(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = (file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    if images := sorted(file for file in files if file.suffix.lower() in IMAGE_SUFFIXES):
        return images
    raise ValueError(f"the directory {path} contains no image")
