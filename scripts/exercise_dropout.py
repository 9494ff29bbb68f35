"""Exercise two: a student's risk of dropping out, by a hierarchical logistic model.

A group is one campus, modality and profile. Its log odds are an intercept, plus an effect of each
of those, plus a group effect. Each factor's effects are normal around zero, with a standard
deviation that is also estimated, so the estimates of small groups shrink towards similar groups.

The table has one row for each student. By default, a synthetic table is used.
"""

import argparse
import math
import sys
import unicodedata
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.linalg import helmert
from scipy.special import betaincinv, expit

import gemanrestore as gr
from gemanrestore._utils.validation import validate_integer
from gemanrestore.cli.console import EXIT_BAD_INPUT, EXPECTED_ERRORS, print_error
from gemanrestore.files.cells import MISSING_VALUE_TOKENS
from gemanrestore.files.output import validate_output_paths
from gemanrestore.plots.canvas import escape_mathtext, get_figure_format

SYNTHETIC_PATH = Path(__file__).with_name("dropout_synthetic.csv")
TRUE_LABELS = {"1", "1.0", "yes", "y", "true", "sí", "si"}
FALSE_LABELS = {"0", "0.0", "no", "n", "false"}
MAX_GROUPS, MAX_LEVELS = 3000, 100
INTERVAL = [0.05, 0.95]


class Groups(NamedTuple):
    factors: list[str]
    levels: list[np.ndarray]  # each factor's labels
    codes: np.ndarray  # (group, factor): the index of each group's level
    students: np.ndarray
    dropouts: np.ndarray

    def get_labels(self, group):
        return [str(self.levels[factor][code]) for factor, code in enumerate(self.codes[group])]


class ModelFit(NamedTuple):
    run: gr.mcmc.SamplingResult
    effects: list[np.ndarray]  # for each factor, (draw, level), in log odds
    risk: np.ndarray  # (draw, group)


def normalize_label(text):
    """Return a key that ignores letter case, Unicode normal form and a final period."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def read_groups(path, factors, outcome, dropout=None):
    """Count the students and the dropouts in each group."""
    table = gr.files.read_table(path)
    outcomes = np.array([normalize_label(cell) for cell in table.get_text(outcome)])
    has_outcome = ~np.isin(outcomes, list(MISSING_VALUE_TOKENS))
    observed, dropout_labels = (
        set(outcomes[has_outcome].tolist()),
        {normalize_label(dropout)} if dropout else TRUE_LABELS,
    )
    if not (
        dropout_labels & observed
        if dropout
        else observed and observed <= TRUE_LABELS | FALSE_LABELS
    ):
        values = ", ".join(sorted(observed)[:10])
        raise ValueError(f"{outcome!r} contains {values}: set --dropout to the value for a dropout")
    if not has_outcome.all():
        print(f"Skipped {np.sum(~has_outcome):,} rows with no outcome.")
    levels, codes = [], []
    for factor in factors:
        cells = np.array([cell or "(blank)" for cell in table.get_text(factor)])[has_outcome]
        _, first_rows, code = np.unique(
            list(map(normalize_label, cells)), return_index=True, return_inverse=True
        )
        levels.append(cells[first_rows])
        codes.append(code)
    codes, group = np.unique(np.transpose(codes), axis=0, return_inverse=True)
    if len(codes) > MAX_GROUPS or codes.max() >= MAX_LEVELS:
        raise ValueError(
            f"a column may have {MAX_LEVELS} values, and all together {MAX_GROUPS:,} "
            "groups: bin the numeric columns, or specify fewer columns"
        )
    dropouts = np.bincount(group, np.isin(outcomes[has_outcome], list(dropout_labels)))
    return Groups(factors, levels, codes, np.bincount(group), dropouts)


def build_posterior(design, factor_of, students, dropouts):
    """Return the log density, its gradient and `unpack`, for x = (intercept, log sigmas, z).

    The first effects multiply the columns of `design`, and the rest are group effects. Effect j
    is normal with standard deviation sigma[factor_of[j]]. It is parameterized as sigma r z, with
    r = 1 / sqrt(1 + sigma^2 information), so that z has about unit variance whether the prior or
    the data dominates. That removes the funnel on which NUTS would diverge.
    """
    shared_count, z_start = design.shape[1], factor_of.max() + 2
    information = np.concatenate([students @ design**2, students]) / 5  # p (1 - p) is about 1/5

    @njit
    def unpack(x):
        sigma = np.exp(x[1:z_start])
        r, effect = np.empty(factor_of.size), np.empty(factor_of.size)
        for j in range(factor_of.size):
            r[j] = (1 + sigma[factor_of[j]] ** 2 * information[j]) ** -0.5
            effect[j] = sigma[factor_of[j]] * r[j] * x[z_start + j]
        return sigma, r, effect, x[0] + design @ effect[:shared_count] + effect[shared_count:]

    @njit
    def log_density(x):
        sigma, r, _, log_odds = unpack(x)
        total = -(x[0] ** 2) / (2 * 2.5**2)  # the intercept is N(0, 2.5^2)
        for k in range(sigma.size):  # each sigma is half-normal
            total += x[1 + k] - sigma[k] ** 2 / 2
        for j in range(factor_of.size):
            total += math.log(r[j]) - (r[j] * x[z_start + j]) ** 2 / 2
        for g in range(students.size):  # binomial counts
            total += dropouts[g] * log_odds[g] - students[g] * np.logaddexp(0, log_odds[g])
        return total

    @njit
    def gradient(x):
        sigma, r, effect, log_odds = unpack(x)
        residual = dropouts - students / (1 + np.exp(-log_odds))
        shared_residual = residual @ design
        out = np.empty(x.size)
        out[0] = residual.sum() - x[0] / 2.5**2
        for k in range(sigma.size):
            out[1 + k] = 1 - sigma[k] ** 2
        for j in range(factor_of.size):
            score = shared_residual[j] if j < shared_count else residual[j - shared_count]
            z, r2 = x[z_start + j], r[j] ** 2
            out[z_start + j] = score * sigma[factor_of[j]] * r[j] - r2 * z
            out[1 + factor_of[j]] += score * effect[j] * r2 + (r2 * z**2 - 1) * (1 - r2)
        return out

    return log_density, gradient, unpack


def fit_model(groups, draws=2000, seed=0):
    # A factor's effects sum to zero, or they would be confounded with the intercept.
    contrasts = [helmert(len(levels)).T for levels in groups.levels]
    design = np.hstack([c[code] for c, code in zip(contrasts, groups.codes.T, strict=True)])
    effect_counts = [c.shape[1] for c in contrasts] + [len(design)]
    factor_of = np.repeat(range(len(effect_counts)), effect_counts)
    design = np.ascontiguousarray(design)
    log_density, gradient, unpack = build_posterior(
        design, factor_of, groups.students, groups.dropouts
    )
    names = ["intercept", *(f"log sigma of {name}" for name in [*groups.factors, "the groups"])]
    names += [f"z[{j}]" for j in range(factor_of.size)]
    options = {"target_acceptance": 0.95, "draws": draws, "names": names, "rng": seed}
    run = gr.nuts(log_density, np.zeros(len(names)), gradient=gradient, **options)
    parts = [unpack(x)[2:] for x in run.draws.reshape(-1, len(names))]
    effect, log_odds = map(np.array, zip(*parts, strict=True))
    effects = [effect[:, factor_of == k] @ c.T for k, c in enumerate(contrasts)]
    return ModelFit(run, effects, expit(log_odds))


def compute_rates(groups, result):
    """Return raw and pooled rates, each as rows (estimate, low, high). Raw intervals: Jeffreys."""
    completions = groups.students - groups.dropouts
    bounds = betaincinv(groups.dropouts + 0.5, completions + 0.5, np.c_[INTERVAL])
    raw = groups.dropouts / groups.students
    return (
        np.array([raw, np.minimum(raw, bounds[0]), np.maximum(raw, bounds[1])]),
        np.array([result.risk.mean(axis=0), *np.quantile(result.risk, INTERVAL, axis=0)]),
    )


def print_report(groups, result, selected):
    summary = result.run.summary()
    print(f"{groups.students.sum():,} students in {groups.students.size:,} groups")
    print(summary.title)
    print(f"Largest R-hat {summary.rhat.max():.3f}, smallest ESS {summary.ess_bulk.min():,.0f}")
    print(summary.verdict, *summary.warnings, sep="\n")
    print("\nEffects on the log odds, with 90% intervals")
    for factor, levels, effects in zip(groups.factors, groups.levels, result.effects, strict=True):
        for level, draws in zip(levels, effects.T, strict=True):
            low, high = np.quantile(draws, INTERVAL)
            print(f"  {draws.mean():+.2f} ({low:+.2f} to {high:+.2f})  {factor}: {level}")
    print(f"\nstudents  {'raw rate':19}  {'pooled risk':19}  group")
    raw, pooled = compute_rates(groups, result)
    for g in selected:
        cells = ("{:4.0%} ({:4.0%} to {:4.0%})".format(*rate[:, g]) for rate in (raw, pooled))
        print(f"{groups.students[g]:8}", *cells, " / ".join(groups.get_labels(g)), sep="  ")


def plot_rates(groups, result, selected, title):
    figure = gr.plots.create_figure(11, max(4, 1.5 + 0.24 * len(selected)))
    left, right = figure.subplots(1, 2)
    raw, pooled = compute_rates(groups, result)
    right.vlines(groups.students, raw[0], pooled[0], color="0.85", linewidth=0.7)
    rows = np.arange(len(selected))
    series = [(raw, -0.17, "0.55", "raw"), (pooled, 0.17, "C0", "pooled")]
    for rate, offset, colour, label in series:
        left.hlines(rows + offset, *rate[1:, selected], color=colour)
        left.plot(rate[0, selected], rows + offset, "o", color=colour, markersize=4)
        right.plot(groups.students, rate[0], "o", color=colour, markersize=4, label=label)
    names = [f"{' / '.join(groups.get_labels(g))[:70]} ({groups.students[g]})" for g in selected]
    left.set_yticks(rows, map(escape_mathtext, names), fontsize="small")
    left.set(xlabel="risk of dropping out, with 90% interval", ylim=(len(selected) - 0.4, -0.6))
    right.set(xscale="log", xlabel="students in the group", ylabel="risk of dropping out")
    right.legend(frameon=False)
    figure.suptitle(escape_mathtext(f"{title}: pooling changes the smallest groups most"))
    return figure


def run_exercise(arguments):
    validate_output_paths([arguments.output, arguments.csv], [arguments.table])
    get_figure_format(arguments.output)
    validate_integer("--draws", arguments.draws, 1)
    validate_integer("--seed", arguments.seed)
    factors = [arguments.campus, arguments.modality, *arguments.profile]
    groups = read_groups(arguments.table, factors, arguments.outcome, arguments.dropout)
    title = (
        "Synthetic data" if SYNTHETIC_PATH.samefile(arguments.table) else Path(arguments.table).name
    )
    print(title)
    print("Compiling the model, then sampling...", file=sys.stderr)
    result = fit_model(groups, arguments.draws, arguments.seed)
    # Up to 24 groups, evenly spaced from the highest risk to the lowest.
    order = np.argsort(-result.risk.mean(axis=0))
    selected = order[np.linspace(0, order.size - 1, min(24, order.size)).round().astype(int)]
    print_report(groups, result, selected)
    gr.plots.save_figure(arguments.output, plot_rates(groups, result, selected, title))
    if arguments.csv:
        numbers = np.vstack(compute_rates(groups, result)).T.round(4).tolist()
        header = [f"{rate}{end}" for rate in ("raw", "pooled") for end in ("", " 5%", " 95%")]
        rows = ([*groups.get_labels(g), groups.students[g], *numbers[g]] for g in order)
        gr.files.write_csv(arguments.csv, [[*factors, "students", *header], *rows])


def main(argv=None):
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    add = parser.add_argument
    add(
        "table", nargs="?", default=SYNTHETIC_PATH, help="a CSV file, with one row for each student"
    )
    add("--campus", default="campus", metavar="COLUMN", help="the column of campuses")
    add("--modality", default="modality", metavar="COLUMN", help="the column of modalities")
    add("--profile", default=["profile"], nargs="+", metavar="COLUMN", help="profile columns")
    add("--outcome", default="dropout", metavar="COLUMN", help="the column of outcomes")
    add("--dropout", metavar="VALUE", help="the outcome of a dropout (default: 1, yes or true)")
    add("-o", "--output", default="exercise_dropout.png", metavar="FIGURE", help="file to write")
    add("--csv", metavar="FILE", help="write every group's rates")
    add("--draws", type=int, default=2000, metavar="N", help="draws per chain (default: 2000)")
    add("--seed", type=int, default=0, metavar="N", help="seed of the sampler (default: 0)")
    try:
        run_exercise(parser.parse_args(argv))
    except EXPECTED_ERRORS as error:
        print_error(parser.prog, error)
        return EXIT_BAD_INPUT
    return 0


if __name__ == "__main__":
    sys.exit(main())
