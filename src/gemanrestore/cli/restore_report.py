"""The report of `restore-image`, as data for ``--json`` and as text."""

import argparse
import shlex
from typing import TYPE_CHECKING, Any

import gemanrestore as gr
from gemanrestore._utils.formatting import format_model
from gemanrestore.cli.batch import Report
from gemanrestore.cli.specs import format_spec

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MAX_RHAT = 1.05
_NEGLIGIBLE_RATE = 0.002  # of flips or impulses
_NEGLIGIBLE_SIGMA = 3 / 255  # relative to the image's range
# The arguments that affect neither the restored values nor their scores.
_UNREPEATED_ARGUMENTS = frozenset(
    {"help", "inputs", "output", "suffix", "json", "workers"}
    | {"figure", "animate", "display_range", "invert_display"}
)


def build_report(
    arguments: argparse.Namespace,
    result: gr.Restoration,
    reference: NDArray[Any] | None,
    seconds: float,
) -> Report:
    """Return the report that ``--json`` prints."""
    height, width = result.image.shape[:2]
    report = {
        "shape": result.image.shape,
        "dtype": str(result.image.dtype),
        "prior": result.prior,
        "noise": result.noise,
        "estimated": result.estimated,
        "reason": result.reason,
        "little_noise": result.prior is None
        or ("noise" in result.estimated and _is_negligible(result.noise, result.image)),
        "candidates": [
            {"prior": prior, "noise": noise, "score": score}
            for prior, noise, score in result.scores
        ],
        "estimator": result.estimator,
        "sweeps": result.trace.energy.shape[1],
        "burn_in": result.trace.burn_in,
        "chains": len(result.trace.energy),
        "rhat": result.trace.rhat,
        "warning": _diagnose_convergence(result),
        "seed": result.seed,
        "repeat": _format_repeat_flags(arguments, result),
        "pixels": height * width,
        "changed": result.changed,
        "protected": 0 if result.protected is None else int(result.protected.sum()),
        "seconds": seconds,
    }
    if reference is not None:
        report["before"] = gr.evaluation.scores(result.noisy, reference)
        report["after"] = gr.evaluation.scores(result.image, reference)
    return report


def _format_repeat_flags(arguments: argparse.Namespace, result: gr.Restoration) -> str:
    """Return the flags that reproduce `result`, with the fitted model and the drawn seed."""
    values = vars(arguments) | {"seed": result.seed}
    # A named model would be applied to every pixel, so then the seed repeats the selection.
    if result.prior is not None and result.protected is None:
        values |= {"prior": format_spec(result.prior), "noise": format_spec(result.noise)}
        values |= dict.fromkeys(("beta", "levels", "neighbours"))  # they are part of the prior
    argv = []
    for action in sorted(arguments.parser._actions, key=lambda action: action.dest == "seed"):
        if action.dest in _UNREPEATED_ARGUMENTS or (value := values[action.dest]) == action.default:
            continue
        flag = action.option_strings[-1 if value is False else 0]  # the last is --no-FLAG
        if isinstance(value, bool):
            argv.append(flag)
        else:
            argv += [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
    return shlex.join(argv)


def _diagnose_convergence(result: gr.Restoration) -> str | None:
    """Return a warning if several chains were run and their energies do not show convergence."""
    if result.prior is None or (rhat := result.trace.rhat) is None:
        return None
    energy = result.trace.energy[:, result.trace.burn_in :]
    if frozen_count := int((energy == energy[:, :1]).all(axis=1).sum()):
        return (
            f"{frozen_count} of {len(energy)} chains are frozen: their energy is constant after "
            "the burn-in, so the result may depend on --start. Try a weaker prior, or --method "
            "swendsen-wang"
        )
    if not rhat <= _MAX_RHAT:
        return f"the chains disagree: R-hat is {rhat:.3f}, above {_MAX_RHAT}. Increase --sweeps"
    return None


def _is_negligible(noise: object, image: NDArray[Any]) -> bool:
    match noise:
        case gr.Flip(p=float(rate)):
            return rate < _NEGLIGIBLE_RATE
        case gr.SaltPepper(float(rate), over) | gr.RandomImpulse(float(rate), over):
            return rate < _NEGLIGIBLE_RATE and _is_negligible(over, image)
        case gr.Gaussian(float(sigma)):
            return sigma < _NEGLIGIBLE_SIGMA * (float(image.max()) - float(image.min()))
    return noise is None


def format_report(report: Report) -> str:
    """Return the report as labelled lines."""
    height, width = report["shape"][:2]
    pixel_count = report["pixels"]
    lines = {"input": f"{report['input']}, {width}x{height}, {report['dtype']}"}
    if report["prior"] is None:
        lines["detected"] = "little or no noise, so the image is unchanged"
    else:
        lines |= {name: format_model(report[name], digits=4) for name in ("prior", "noise")}
        if report["estimated"]:
            lines["estimated"] = ", ".join(report["estimated"])
        if report["little_noise"]:
            lines["detected"] = "little or no noise"
        burn_in = f" ({report['burn_in']} burn-in)" if report["burn_in"] else ""
        lines["run"] = f"{report['estimator']}, {report['sweeps']} sweeps{burn_in}"
        if report["rhat"] is not None:
            lines["R-hat"] = f"{report['rhat']:.3f} over {report['chains']} chains"
    if report["prior"] is None or {"prior", "noise"} & set(report["estimated"]):
        lines["reason"] = report["reason"]
    if report["protected"]:
        lines["protected"] = f"{report['protected']:,} pixels, which the model does not fit"
    lines["changed"] = (
        f"{report['changed']:,} of {pixel_count:,} pixels ({report['changed'] / pixel_count:.2%}) "
        f"in {report['seconds']:.2f} s"
    )
    before, after = report.get("before", {}), report.get("after", {})
    if "wrong_pixels" in before and "wrong_pixels" in after:
        counts = map("{wrong_pixels:,} ({wrong_fraction:.2%})".format_map, (before, after))
        lines["errors"] = "misclassified pixels: input {}, restored {}".format(*counts)
    elif "psnr" in before and "psnr" in after:
        lines["PSNR"] = f"input {before['psnr']:.2f} dB, restored {after['psnr']:.2f} dB"
    lines["repeat"] = report["repeat"]
    paths = filter(None, (report[name] for name in ("output", "figure", "animation")))
    lines["wrote"] = ", ".join(paths) or "nothing: specify an output with -o"
    return "\n".join(f"{label:10}{text}" for label, text in lines.items())
