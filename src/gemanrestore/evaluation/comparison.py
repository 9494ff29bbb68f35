"""Restore one image by every method, and score and time each result."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gemanrestore._image.layout import ChannelAxis
from gemanrestore._image.smoothing import inpaint_nearest
from gemanrestore._image.value_range import cast_to_dtype, infer_nominal_range
from gemanrestore._jit.events import record_compile_times
from gemanrestore._utils.formatting import format_model, format_parameters
from gemanrestore._utils.progress import report_progress
from gemanrestore.evaluation import metrics
from gemanrestore.evaluation.filter_specs import FilterSpec, parse_filter_specs
from gemanrestore.evaluation.filters import (
    MORPHOLOGICAL_FILTER_NAME,
    build_baseline_filters,
    estimate_noise_std,
)
from gemanrestore.evaluation.image_pair import (
    Image,
    ImageChannels,
    ImagePair,
    Levels,
    align_channels,
    detect_inversion,
    find_discrete_levels,
    merge_masks,
    split_channels,
    validate_reference,
)
from gemanrestore.evaluation.results import Comparison, Entry
from gemanrestore.evaluation.tuning import FilterTuner
from gemanrestore.fields.priors.base import Prior
from gemanrestore.fields.priors.potts import Ising, Potts
from gemanrestore.fields.priors.truncated import TruncatedQuadratic
from gemanrestore.restoration.api import restore
from gemanrestore.restoration.forward_model import ForwardOperator, Sensor
from gemanrestore.restoration.observation import Observation, prepare_observation
from gemanrestore.restoration.result import Restoration
from gemanrestore.rng import Seed, resolve_seed

type Priors = Prior | Sequence[Prior] | Mapping[str, Prior]


def compare(
    noisy: ArrayLike,
    reference: ArrayLike | None = None,
    *,
    priors: Priors = (),
    filters: Collection[str] | None = None,
    others: Mapping[str, ArrayLike] | None = None,
    blur: ArrayLike | None = None,
    sensor: Sensor | None = None,
    missing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    alpha: bool | None = None,
    rng: Seed = None,
    workers: int | None = None,
    **options: Any,
) -> Comparison:
    """Restore an image with Markov random field priors and with baseline filters.

    The first method, ``"automatic"``, is `restore` with no prior specified. The next is the
    textbook prior for the image: Ising, Potts or truncated quadratic. The priors do not use the
    reference. The filters do: each is tuned for the fewest misclassified pixels or, for a
    photograph, the highest PSNR.

    Parameters
    ----------
    noisy : array_like
        An image. Alpha is dropped. NaN and masked pixels are missing.
    reference : array_like, optional
        The clean image. Without it there are no scores, and each filter gets default parameters
        for the estimated noise level.
    priors : prior, sequence of priors, or mapping from a name to a prior
        Additional methods.
    filters : collection of str, optional
        The filters to run, out of "mean", "Gaussian", "median", "adaptive median", "Wiener",
        "bilateral", "total variation" (or "TV"), "non-local means" (or "NLM") and, for a binary
        image, "opening and closing". By default, all that apply. Parameters after a colon, as in
        "median:3" or "bilateral:sigma_spatial=2", are not tuned.
    others : mapping from a name to an image, optional
        Results computed elsewhere, to be scored and shown too.
    blur : array_like, optional
        The blur kernel, as in `restore`. The Wiener filter then deconvolves.
    sensor : callable, optional
        The sensor, as in `restore`. The filters get the image with the sensor inverted.
    missing : array_like of bool, optional
        True at missing pixels. The filters get the nearest known value there.
    channel_axis : int or "auto", default "auto"
        The axis of the channels, as in `gemanrestore.evaluation.psnr`.
    alpha : bool, optional
        Whether the last channel is alpha, as in `restore`.
    rng : int or numpy.random.Generator, optional
        The seed of every restoration. By default one is drawn, and stored in the result.
    workers : int, optional
        The number of threads. By default, one for each core.
    **options
        Passed to `restore`: ``noise=``, ``sweeps=`` and so on.

    Returns
    -------
    Comparison
        Print it, or call its ``table`` and ``figure`` methods.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> clean = np.tri(48, dtype=bool)
    >>> noisy = gr.degrade(clean, gr.Flip(0.1), rng=0)
    >>> comparison = gr.compare(noisy, clean, filters=["median"], rng=0)
    >>> comparison["median"].scores["wrong_fraction"] < 0.03
    True
    """
    if "prior" in options:
        raise ValueError("compare accepts several priors: pass priors=[...], not prior=")
    if not isinstance(others, Mapping | None):
        raise ValueError(f"others must map a name to each image; got {type(others).__name__}")
    channels = split_channels(noisy, channel_axis, alpha)
    axis, named_priors = channels.layout.channel_axis, _name_priors(priors)
    operator = ForwardOperator(blur, sensor)
    observation = prepare_observation(channels.pixels, channels.layout, missing, operator)
    filter_input = _prepare_filter_input(observation)
    other_entries = [
        Entry(str(name), align_channels(image, channels, f"the image {name!r}").to_array())
        for name, image in (others or {}).items()
    ]

    def to_array(pixels: Image) -> Image:
        return ImageChannels(pixels, None, channels.layout).to_array()

    clean, pair, notes = None, None, []
    if reference is not None:
        clean = align_channels(reference, channels, "the reference")
        pair = ImagePair(filter_input, clean.pixels, clean.mask)
        validate_reference(to_array(filter_input), clean.to_array(), axis)
        if hint := detect_inversion(to_array(filter_input), clean.to_array(), axis):
            notes.append(f"Warning: {hint}.")
    filter_specs = _select_filters(filters, filter_input, pair, operator.blur)

    seed, image = resolve_seed(rng), to_array(channels.pixels)
    mask = None if observation.missing is None else to_array(observation.missing)
    options |= {"blur": blur, "sensor": sensor, "missing": mask, "workers": workers, "rng": seed}
    run_restore = partial(restore, image, channel_axis=axis, **options)
    entries = [Entry("noisy", image), *_run_priors(run_restore, named_priors), *other_entries]

    levels = _find_output_levels(filter_input, entries[1].image, pair)
    tuner = FilterTuner(filter_input, pair, levels)
    filtered = _run_filters(tuner, filter_specs, operator.blur, workers)
    entries += [replace(entry, image=to_array(entry.image)) for entry in filtered]
    if filter_specs:
        notes.append(tuner.format_note(any(spec.parameters for spec in filter_specs)))
    if clean is not None:
        entries = [_add_scores(entry, clean, levels is not None) for entry in entries]
    return Comparison(
        tuple(entries), clean.to_array() if clean else None, " ".join(notes), seed, axis
    )


def _name_priors(priors: Priors) -> list[tuple[str, Prior]]:
    if isinstance(priors, Mapping):
        named_priors = [(str(name), prior) for name, prior in priors.items()]
    else:
        values = (
            priors if isinstance(priors, Iterable) and not isinstance(priors, str) else [priors]
        )
        named_priors = [(format_model(prior), prior) for prior in values]
    for _, prior in named_priors:
        if not isinstance(prior, Prior):
            raise ValueError(f"priors must hold priors, such as Ising(0.9); got {prior!r}")
    return named_priors


def _prepare_filter_input(observation: Observation) -> Image:
    """Fill missing values from the nearest known pixel, and invert the sensor and any gain."""
    pixels = observation.pixels
    if observation.missing is not None:
        pixels = np.where(observation.missing, inpaint_nearest(observation.get_values()), pixels)
    if not observation.operator.is_identity:
        pixels = observation.operator.invert_levels(pixels.astype(float))
    return cast_to_dtype(pixels, observation.pixels.dtype)


def _select_filters(
    filters: Collection[str] | None, noisy: Image, pair: ImagePair | None, blur: Image | None
) -> list[FilterSpec]:
    """Parse `filters`, or list all that apply."""
    baselines = build_baseline_filters(0.1, blur)  # the names do not depend on the noise level
    level_sets = map(find_discrete_levels, [noisy, pair.reference_values] if pair else [noisy])
    is_binary = any(levels is not None and len(levels) == 2 for levels in level_sets)
    if filters is None:
        filters = [b.name for b in baselines if is_binary or b.name != MORPHOLOGICAL_FILTER_NAME]
    specs = parse_filter_specs(filters, baselines)
    if not is_binary and any(spec.name == MORPHOLOGICAL_FILTER_NAME for spec in specs):
        raise ValueError(
            f"the filter {MORPHOLOGICAL_FILTER_NAME!r} requires a binary image or reference"
        )
    return specs


def _find_output_levels(noisy: Image, restored: Image, pair: ImagePair | None) -> Levels | None:
    """Return the levels to which the filters' results are rounded, or None for a photograph."""
    levels = None if find_discrete_levels(restored) is None else find_discrete_levels(noisy)
    if (
        levels is None
        and pair
        and (levels := find_discrete_levels(pair.reference_values)) is not None
    ):
        return (levels - pair.offset) / pair.gain
    return levels


def _run_filters(
    tuner: FilterTuner, specs: Sequence[FilterSpec], blur: Image | None, workers: int | None
) -> Iterator[Entry]:
    """Yield an entry for each filter, with its image as (row, column, channel)."""
    baselines = build_baseline_filters(estimate_noise_std(tuner.subsample), blur)
    by_name, names = {b.name: b for b in baselines}, [spec.name for spec in specs]
    baselines = [tuner.fix_parameters(by_name[name], parameters) for name, parameters in specs]
    for index, parameters in enumerate(tuner.tune_all(baselines, workers)):
        report_progress("filters", index, len(baselines))
        name, fixed_parameters = specs[index]
        if fixed_parameters and names.count(name) > 1:
            name += f" ({format_parameters(fixed_parameters)})"
        filtered, seconds = _measure_time(partial(tuner.apply, baselines[index], parameters))
        settings = format_parameters(tuner.to_image_units(baselines[index], parameters))
        yield Entry(name, filtered, settings, seconds)


def _run_priors(
    run_restore: Callable[..., Restoration], named_priors: list[tuple[str, Prior]]
) -> Iterator[Entry]:
    """Yield an entry for each prior. All use the noise model of the automatic restoration."""
    automatic, seconds = _measure_time(run_restore)
    yield _create_entry("automatic", automatic, seconds)
    if (levels := find_discrete_levels(automatic.image)) is None:
        textbook_prior: Prior = TruncatedQuadratic()
    else:
        textbook_prior = Ising() if len(levels) <= 2 and automatic.image.ndim == 2 else Potts()
    name = type(textbook_prior).__name__
    if type(automatic.prior) is not type(textbook_prior) and name not in dict(named_priors):
        named_priors = [(name, textbook_prior), *named_priors]
    for name, prior in named_priors:
        result, seconds = _measure_time(partial(run_restore, prior, noise=automatic.noise))
        yield _create_entry(name, result, seconds)


def _create_entry(name: str, result: Restoration, seconds: float) -> Entry:
    model = f"{format_model(result.prior)}, {format_model(result.noise)}"
    settings = "unchanged" if result.prior is None else model
    return Entry(name, result.image, settings, seconds, restoration=result)


def _measure_time[T](function: Callable[[], T]) -> tuple[T, float]:
    """Return the result and the elapsed seconds, excluding compilation and cache loading."""
    start_time = time.perf_counter()
    with record_compile_times() as compile_times:
        result = function()
    return result, max(0.0, time.perf_counter() - start_time - sum(compile_times))


def _add_scores(entry: Entry, reference: ImageChannels, is_discrete: bool) -> Entry:
    image = align_channels(entry.image, reference, entry.name)
    pair = ImagePair(image.pixels, reference.pixels, merge_masks(image, reference))
    if not is_discrete:
        return replace(entry, scores=metrics.compute_intensity_scores(pair))
    scores = metrics.compute_label_scores(pair)
    if min(pair.image.shape[:2]) >= metrics.SSIM_WINDOW_SIZE:
        # With the peak of their dtype, labels such as 0, 1 and 2 would always score about 1.
        peak = float(np.ptp(infer_nominal_range(pair.reference_values)))
        scores["ssim"] = metrics.compute_ssim(pair, peak)
    return replace(entry, scores=scores)
