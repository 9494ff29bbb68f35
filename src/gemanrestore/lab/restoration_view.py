"""The lab's restoration view: one Gibbs chain, whose parameters can change between sweeps."""

import tempfile
from collections import deque
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import gemanrestore as gr
from gemanrestore._image.value_range import cast_to_dtype
from gemanrestore.evaluation.image_pair import Image, find_discrete_levels, split_channels
from gemanrestore.fields.priors.base import Prior
from gemanrestore.lab import page
from gemanrestore.plots.display import DisplayMapping, downsample

type GreyImage = NDArray[np.uint8]

SAMPLE_NAMES = ("horse", "text", "shapes", "camera")
NOISE_NAMES = ("flips", "Gaussian", "salt and pepper")
MAX_UPLOAD_SIDE = 512
BURN_IN_SWEEP_COUNT, CHARTED_SWEEP_COUNT = 10, 300
SEED = 0


def load_sample_image(name: str) -> GreyImage:
    """Read one of `SAMPLE_NAMES` from the installed package, or from a clone."""
    installed, checkout = Path(__file__).with_name("images"), Path(__file__).parents[3] / "images"
    return gr.read_image((installed if installed.is_dir() else checkout) / f"{name}.png")


def load_uploaded_image(name: str, contents: bytes) -> GreyImage:
    """Decode an upload, downsample it if it is large, and convert it to 8-bit grey."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "upload" + Path(name).suffix[:8])
        path.write_bytes(contents)
        try:
            pixels = downsample(split_channels(gr.read_image(path)).pixels, MAX_UPLOAD_SIDE)
        except ValueError as error:
            raise ValueError(str(error).replace(str(path), name)) from None
    if not np.isfinite(pixels).all() or not np.ptp(pixels.mean(axis=2)):
        raise ValueError(f"{name} is constant, or has pixels that are not finite")
    (normalized,) = DisplayMapping(pixels).normalize(pixels, pixels.mean(axis=2))
    return _to_uint8(255 * normalized)


class RestorationView:
    """A noisy image and the chain that restores it.

    `strength` is the fraction of corrupted pixels or, for Gaussian noise, sigma divided by 255.
    """

    def __init__(
        self, image: GreyImage, noise_name: str, strength: float, add_noise: bool = True
    ) -> None:
        self.levels = find_discrete_levels(image)
        noises = gr.Flip(strength), gr.Gaussian(255 * strength), gr.SaltPepper(strength)
        self.noise = noises[NOISE_NAMES.index(noise_name)]
        self.clean = image if add_noise else None
        # Floats keep Gaussian noise from being clipped.
        self.noisy = image.astype(np.float32) if noise_name == "Gaussian" else image
        if add_noise:
            self.noisy = gr.degrade(self.noisy, self.noise, rng=SEED)
        self.sweep_count, self._burn_in_stop = 0, 0
        self._parameters = np.nan, np.nan  # beta and the temperature of the last sweep
        self._state: Image = self.noisy
        self._energies: deque[float] = deque(maxlen=CHARTED_SWEEP_COUNT)
        self._noisy_html = page.render_image("Noisy", _to_uint8(self.noisy))

    def run_sweep(self, beta: float, temperature: float) -> None:
        """Advance the chain by one sweep.

        New parameters define another distribution, so they discard the accumulated draws. These
        are discarded once more after the burn-in. The chain itself always continues.
        """
        if has_changed := self._parameters != (beta, temperature):
            self._parameters = beta, temperature
            self._burn_in_stop = self.sweep_count + BURN_IN_SWEEP_COUNT
        if has_changed or self.sweep_count == self._burn_in_stop:
            prior, seed = self._build_prior(beta), SEED + self.sweep_count
            self.sampler = gr.restoration.PosteriorSampler(
                self.noisy, prior, self.noise, start=self._state, rng=seed
            )
        self._energies.extend(self.sampler.run_sweeps(1, temperature) / self.noisy.size)
        self._state = self.sampler.get_image()
        self.sweep_count += 1

    def render_html(self) -> str:
        """Render the statistics, the images and the energy. Call `run_sweep` first."""
        result, (beta, temperature) = self.sampler.get_result(), self._parameters
        statistics = {
            "sweep": str(self.sweep_count),
            "prior": f"{type(result.prior).__name__}, β = {beta:g}, T = {temperature:g}",
            "energy per pixel": f"{self._energies[-1]:.4f}",
        }
        if self.clean is not None:
            statistics["noisy"] = self._format_score(self.noisy, self.clean)
            statistics["estimate"] = self._format_score(result.image, self.clean)
        # Black is a standard deviation of a tenth of white, or an error probability of 0.5.
        uncertainty = np.divide(
            np.asarray(result.uncertainty), 25.5 if self.levels is None else 0.5
        )
        draw_count = len(result.trace.temperature)
        sweeps = np.arange(self.sweep_count - len(self._energies), self.sweep_count) + 1
        return (
            page.render_statistics(statistics)
            + page.render_row(
                self._noisy_html,
                page.render_image("Current state", _to_uint8(self._state)),
                page.render_image(f"Estimate from {draw_count} sweeps", _to_uint8(result.image)),
                page.render_image("Uncertainty", _to_uint8(255 * (1 - uncertainty))),
            )
            + page.render_row(
                page.render_chart("Energy per pixel by sweep", [(sweeps, self._energies)])
            )
        )

    def _build_prior(self, beta: float) -> Prior:
        if self.levels is None:
            return gr.TruncatedQuadratic(weight=beta / 16**2, cap=40**2, levels=range(0, 256, 5))
        if len(self.levels) == 2:
            return gr.Ising(beta, levels=self.levels)
        return gr.Potts(self.levels, beta)

    def _format_score(self, image: Image, clean: GreyImage) -> str:
        if self.levels is None:
            return f"{gr.evaluation.psnr(image, clean):.2f} dB"
        return f"{gr.evaluation.wrong_pixels(image, clean) / image.size:.2%} errors"


def _to_uint8(image: Image) -> GreyImage:
    return cast_to_dtype(image, np.dtype(np.uint8))
