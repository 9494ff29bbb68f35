"""`restore`: validate the input, select and fit a model, and run its chains."""

from collections.abc import Iterable
from typing import Literal

from numpy.typing import ArrayLike

from gemanrestore._image.layout import ChannelAxis, to_channels_last
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore.fields.priors.base import Prior
from gemanrestore.restoration.estimation.model_selection import select_model
from gemanrestore.restoration.forward_model import ForwardOperator, Sensor
from gemanrestore.restoration.model import has_channel_parameters, list_estimated_names
from gemanrestore.restoration.noise import Noise
from gemanrestore.restoration.observation import prepare_observation
from gemanrestore.restoration.observer import Callback, SweepObserver, TrackedFunctions
from gemanrestore.restoration.options import (
    Estimator,
    ExecutionContext,
    SamplerOptions,
    validate_start,
)
from gemanrestore.restoration.result import Restoration
from gemanrestore.restoration.safeguard import run_checked_inference
from gemanrestore.restoration.schedules import Schedule
from gemanrestore.rng import Seed, resolve_seed


def restore(
    image: ArrayLike,
    prior: Prior | None = None,
    noise: Noise | None = None,
    *,
    blur: ArrayLike | None = None,
    sensor: Sensor | None = None,
    missing: ArrayLike | None = None,
    estimator: Estimator | None = None,
    sweeps: int | None = None,
    burn_in: int | None = None,
    schedule: Schedule | None = None,
    method: Literal["gibbs", "swendsen-wang"] = "gibbs",
    chains: int = 1,
    start: ArrayLike | Literal["auto", "noisy", "random"] | None = None,
    callback: Callback | None = None,
    snapshots: Iterable[int] | None = None,
    track: TrackedFunctions | None = None,
    channel_axis: ChannelAxis = "auto",
    alpha: bool | None = None,
    rng: Seed = None,
    workers: int | None = None,
) -> Restoration:
    r"""Restore an image by sampling its posterior distribution.

    The observation is modelled as ``y = noise(sensor(blur * x))``, and the posterior at
    temperature T is

    .. math:: P(x \mid y) \propto \exp(-(U(x) - \log P(y \mid x)) / T),

    where U is the prior's energy. Whatever is None, a model or one of its parameters, is estimated
    from the image.

    Parameters
    ----------
    image : array_like
        Grey (2-D) or colour (3-D), of any real dtype and scale. It may be a PIL image, a DataFrame,
        or a masked array, whose masked values are missing.
    prior : Prior, optional
        Such as ``Ising(beta=0.9)``.
    noise : Noise, optional
        Such as ``Flip(0.2)``.
    blur : array_like, optional
        A kernel that sums to 1, convolved with reflected borders.
    sensor : callable, optional
        A monotone function of arrays, such as ``np.sqrt``.
    missing : array_like of bool, optional
        True where a pixel is unknown. NaN is missing too.
    estimator : {"mpm", "mean", "map", "icm", "sample"}, optional
        Maximum posterior marginal (the default for labels), posterior mean (the default for
        photographs), maximum a posteriori, iterated conditional modes, or the last sample.
    sweeps : int, optional
        The number of sweeps, including the burn-in. ``"map"`` adds a greedy descent.
    burn_in : int, optional
        The number of initial sweeps that the estimate leaves out.
    schedule : str, Geometric, Logarithmic, float, list or callable, optional
        The temperature: ``"geometric"``, ``"logarithmic"``, a constant, one value for each sweep,
        or a function of the sweep (from 1). By default ``"map"`` cools geometrically over the
        model's energy scale, and the other estimators stay at 1.
    method : {"gibbs", "swendsen-wang"}, default "gibbs"
        The second starts each sweep with a cluster update, for Ising and Potts.
    chains : int, default 1
        Several chains are pooled, and give the trace an R-hat. ``"map"`` keeps the lowest energy.
    start : array_like or {"auto", "noisy", "random"}, optional
        The initial image. ``"auto"`` (default) is a smoothed observation.
    callback : callable, optional
        Called as ``callback(sweep, image)`` after each sweep of the first chain.
    snapshots : iterable of int, optional
        Call `callback` after these sweeps only. Sweep 0 is the initial image.
    track : dict of callable, optional
        Functions that are applied to the image after every sweep, for ``trace.tracked``.
    channel_axis : int, optional
        The axis of a 3-D image that holds the channels; by default the last.
    alpha : bool, optional
        Whether the last channel is alpha, which is copied to the result. By default the last of 2
        or 4 channels is, unless `channel_axis` is given or the image's file declares it as data.
    rng : int or numpy.random.Generator, optional
        The seed. By default a random one, which the result reports.
    workers : int, optional
        The number of threads; by default one for each core. The result does not depend on it.

    Returns
    -------
    Restoration
        The restored image, its uncertainty, the model and the trace.

    See Also
    --------
    degrade : Simulate the observation.
    restore_tiled : Restore an image that is larger than memory.

    References
    ----------
    .. [1] S. Geman and D. Geman, "Stochastic Relaxation, Gibbs Distributions, and the Bayesian
           Restoration of Images", IEEE Trans. PAMI 6(6), 721-741, 1984.
    .. [2] J. Besag, "On the Statistical Analysis of Dirty Pictures", Journal of the Royal
           Statistical Society B 48(3), 259-302, 1986.

    Examples
    --------
    >>> import numpy as np
    >>> import gemanrestore as gr
    >>> clean = np.tri(64, dtype=bool)
    >>> noisy = gr.degrade(clean, gr.Flip(0.1), rng=0)
    >>> result = gr.restore(noisy, gr.Ising(0.9), gr.Flip(0.1), rng=0)
    >>> bool(np.mean(result.image != clean) < 0.02)
    True
    """
    pixels, layout = to_channels_last(image, channel_axis, alpha)
    noisy = layout.image
    observation = prepare_observation(pixels, layout, missing, ForwardOperator(blur, sensor))
    initial = validate_start(start, noisy.shape, layout)
    if not has_channel_parameters(prior) and not has_channel_parameters(noise):
        observation = observation.merge_equal_channels()
        initial = initial if isinstance(initial, str) else initial[..., : observation.channel_count]
    options = SamplerOptions(estimator, sweeps, burn_in, schedule, method, chains, initial)
    observer = SweepObserver(layout, callback, snapshots, track)
    with ThreadPool(workers) as pool:
        context = ExecutionContext(resolve_seed(rng), pool)
        selection = select_model(observation, prior, noise, options, context)
        selection, inference = run_checked_inference(
            observation, selection, noise, options, context, observer
        )
    fitted_prior, fitted_noise = selection.model or (None, None)
    return Restoration(
        layout.to_image(inference.image),
        noisy,
        fitted_prior,
        fitted_noise,
        inference.estimator,
        context.seed,
        estimated=(
            *list_estimated_names("prior", prior, fitted_prior),
            *list_estimated_names("noise", noise, fitted_noise),
        ),
        reason=selection.reason,
        scores=tuple(candidate.to_row() for candidate in selection.candidates),
        _inference=inference,
        _layout=layout,
    )
