"""Score `restore` with no options on every combination of image kind, noise and seed.

The peer is the better of a median filter and total variation, each tuned against the clean image.
PSNR is capped at 38 dB. Its peak is the clean image's range, or 255 for 8-bit inputs with no noise.
The exit status is 1 unless all of these hold:

- no result is more than 0.5 dB worse than its noisy input;
- at least 95% of the results for noisy inputs are within 1 dB of the peer, or above it;
- at least 95% of the clean photographs reach 38 dB, and none is below 33 dB;
- clean text, plots, screenshots and dithering are unchanged.
"""

import argparse
import csv
import hashlib
import json
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from robustness_cases import NOISES, Case, create_case
from robustness_images import IMAGE_KINDS
from scipy import ndimage, optimize
from skimage.restoration import denoise_tv_chambolle

import gemanrestore as gr

MAX_PSNR = 38.0
MIN_CLEAN_PSNR = 33.0
MAX_LOSS_TO_INPUT = 0.5
MAX_LOSS_TO_PEER = 1.0
MIN_PASS_FRACTION = 0.95


class Score(NamedTuple):
    """The result of one case. `group` is "noisy", "clean photograph" or "clean graphic"."""

    image_name: str
    noise_name: str
    seed: int
    group: str
    input_psnr: float
    restored_psnr: float
    peer_psnr: float
    changed_fraction: float
    cpu_seconds: float
    prior: str
    noise: str

    @property
    def has_lost_content(self) -> bool:
        """Whether the case breaks a bound that every case must meet."""
        if self.group == "clean graphic":
            return self.changed_fraction > 0
        bound = self.input_psnr - MAX_LOSS_TO_INPUT if self.group == "noisy" else MIN_CLEAN_PSNR
        return not self.restored_psnr >= bound  # true for NaN

    @property
    def is_below_target(self) -> bool:
        """Whether the case breaks a bound that 95% of its group must meet."""
        bound = self.peer_psnr - MAX_LOSS_TO_PEER if self.group == "noisy" else MAX_PSNR
        return not self.restored_psnr >= bound

    def __str__(self) -> str:
        verdict = "LOSS" if self.has_lost_content else "below" if self.is_below_target else "ok"
        return (
            f"{verdict:5} {self.image_name:17} {self.noise_name:17} {self.seed}  "
            f"input {self.input_psnr:4.1f}  restored {self.restored_psnr:4.1f}  "
            f"peer {self.peer_psnr:4.1f}  changed {self.changed_fraction:6.1%}  "
            f"{self.cpu_seconds:4.1f} s  {self.prior}, {self.noise}"
        )


def compute_psnr(image: np.ndarray, case: Case) -> float:
    """Return the PSNR of `image` against `case.clean`, capped at `MAX_PSNR`."""
    is_clean_8bit = case.noise_name == "none" and case.clean.dtype == np.uint8
    peak = 255 if is_clean_8bit else float(np.ptp(case.clean))
    mean_squared_error = np.mean((image.astype(float) - case.clean) ** 2)
    with np.errstate(divide="ignore"):
        return float(np.minimum(10 * np.log10(peak**2 / mean_squared_error), MAX_PSNR))


def tune_peers(case: Case) -> float:
    """Return the best PSNR over the median filter's size and total variation's weight."""
    if case.noise_name == "none":
        return MAX_PSNR
    median_psnr = -np.inf
    for size in range(3, 16, 2):
        psnr = compute_psnr(ndimage.median_filter(case.noisy, size, axes=(0, 1)), case)
        if psnr <= median_psnr:
            break
        median_psnr = psnr

    noisy = case.noisy.astype(np.float32)
    noise_rms = np.sqrt(np.mean((noisy - case.clean) ** 2))
    channel_axis = -1 if noisy.ndim == 3 else None

    def compute_loss(log_weight: float) -> float:
        weight = float(noise_rms * np.exp(log_weight))
        return -compute_psnr(denoise_tv_chambolle(noisy, weight, channel_axis=channel_axis), case)

    optimum = optimize.minimize_scalar(compute_loss, bounds=(-3, 2), options={"xatol": 0.2})
    return max(median_psnr, -float(optimum.fun))


def score_case(case: Case, peer_psnr: float) -> Score:
    """Restore `case.noisy` with no options. A `ValueError` scores NaN, which fails every bound."""
    start_time = time.process_time()
    try:
        result = gr.restore(case.noisy, rng=case.seed, workers=1)
        restored, prior, noise = result.image, str(result.prior), str(result.noise)
    except ValueError as error:
        restored, prior, noise = np.full(case.noisy.shape, np.nan), "refused", str(error)
    clean_group = "clean graphic" if case.is_graphic else "clean photograph"
    return Score(
        case.image_name,
        case.noise_name,
        case.seed,
        group=clean_group if case.noise_name == "none" else "noisy",
        input_psnr=compute_psnr(case.noisy, case),
        restored_psnr=compute_psnr(restored, case),
        peer_psnr=peer_psnr,
        changed_fraction=float(np.mean(restored != case.noisy)),
        cpu_seconds=time.process_time() - start_time,
        prior=prior,
        noise=noise,
    )


def get_peer_scores(
    cases: list[Case], cache_path: Path | None, pool: ProcessPoolExecutor
) -> list[float]:
    """Return `tune_peers` of each case, through a JSON cache keyed by the hash of its pixels."""
    cache = json.loads(cache_path.read_text()) if cache_path and cache_path.exists() else {}
    keys = [hashlib.sha256(c.clean.tobytes() + c.noisy.tobytes()).hexdigest() for c in cases]
    uncached = {key: case for key, case in zip(keys, cases, strict=True) if key not in cache}
    cache.update(zip(uncached, pool.map(tune_peers, uncached.values()), strict=True))
    if cache_path and uncached:
        cache_path.write_text(json.dumps(cache))
    return [cache[key] for key in keys]


def print_summary(scores: list[Score]) -> bool:
    """Print one Markdown row for each group, and return whether every bound holds."""
    print("\n| inputs | cases | lost content | on target | mean PSNR: input, restored, peer |")
    print("| --- | --- | --- | --- | --- |")
    has_passed = True
    for group in sorted({score.group for score in scores}):
        members = [score for score in scores if score.group == group]
        loss_count = sum(score.has_lost_content for score in members)
        pass_fraction = np.mean([not score.is_below_target for score in members])
        means = np.mean([(s.input_psnr, s.restored_psnr, s.peer_psnr) for s in members], axis=0)
        formatted = ", ".join(f"{mean:.2f}" for mean in means)
        print(f"| {group} | {len(members)} | {loss_count} | {pass_fraction:.1%} | {formatted} |")
        has_passed &= loss_count == 0 and pass_fraction >= MIN_PASS_FRACTION
    cpu_seconds = sum(score.cpu_seconds for score in scores)
    print(f"\n{'passed' if has_passed else 'FAILED'}; restore took {cpu_seconds:.0f} CPU seconds")
    return has_passed


def select_names(names: Iterable[str], pattern: str) -> list[str]:
    """Return the `names` that match the shell-style `pattern`, of which there must be some."""
    if matches := [name for name in names if fnmatchcase(name, pattern)]:
        return matches
    sys.exit(f"{pattern!r} must match at least one of: {', '.join(names)}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for flag, names in (("--images", IMAGE_KINDS), ("--noises", NOISES)):
        description = f"names or shell-style patterns (default: all) of {', '.join(names)}"
        parser.add_argument(flag, nargs="+", default=["*"], metavar="PATTERN", help=description)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1], help="default: 0 1")
    parser.add_argument("--jobs", type=int, default=1, help="number of processes (default: 1)")
    parser.add_argument("--csv", type=Path, help="write every case's scores to this file")
    parser.add_argument("--peer-cache", type=Path, help="JSON file that caches the peers' scores")
    parser.add_argument("--verbose", action="store_true", help="print the passing cases too")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    images = [name for text in arguments.images for name in select_names(IMAGE_KINDS, text)]
    noises = [name for text in arguments.noises for name in select_names(NOISES, text)]
    cases = [create_case(*key) for key in dict.fromkeys(product(images, noises, arguments.seeds))]
    scores = []
    with ProcessPoolExecutor(arguments.jobs) as pool:
        peer_scores = get_peer_scores(cases, arguments.peer_cache, pool)
        for score in pool.map(score_case, cases, peer_scores):
            scores.append(score)
            if arguments.verbose or score.has_lost_content or score.is_below_target:
                print(score, flush=True)
    if arguments.csv:
        with arguments.csv.open("w", newline="") as file:
            csv.writer(file).writerows([Score._fields, *scores])
    return 0 if print_summary(scores) else 1


if __name__ == "__main__":
    sys.exit(main())
