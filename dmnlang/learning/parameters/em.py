"""The EM loop (Dempster, Laird and Rubin 1977), for blanks and latent classes alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from math import inf
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from dmnlang.parallel.tasks import reuse_threads
from dmnlang.progress import get_observer

type Expectation[Parameters, Counts] = Callable[[Parameters], tuple[Counts, float]]
"""The E-step: returns the expected counts and the log-likelihood, in nats."""

_MAX_REMEMBERED_RATE = 0.95


@dataclass(frozen=True, eq=False)
class EmState[Parameters, Counts]:
    parameters: Parameters
    counts: Counts
    """The expected counts under `parameters`."""
    log_likelihood: float
    remaining_gain: float
    """An estimate of the log-likelihood that further iterations can gain; 0 at a fixed point."""


def iterate_em[Parameters, Counts](
    compute_expectations: Expectation[Parameters, Counts],
    maximize: Callable[[Counts], Parameters],
    parameters: Parameters,
    extrapolate: Callable[[Parameters, Parameters, Parameters], Parameters] | None = None,
) -> Iterator[EmState[Parameters, Counts]]:
    """Alternate the E-step and the M-step from `parameters`, and yield the state after each iteration.

    EM converges linearly, so the remaining gain is estimated as a geometric series. With `extrapolate`, every second
    iteration from the third first jumps along three consecutive iterates, unless that lowers the log-likelihood.
    """
    counts, log_likelihood = compute_expectations(parameters)
    previous_parameters, previous_gain, slowest_rate = parameters, inf, 0.0
    for iteration in count():
        following = maximize(counts)
        if extrapolate and iteration >= 2 and iteration % 2 == 0:
            jumped_counts, jumped = compute_expectations(extrapolate(previous_parameters, parameters, following))
            if jumped > log_likelihood:
                following, log_likelihood, previous_gain = maximize(jumped_counts), jumped, inf
        previous_parameters, parameters = parameters, following
        counts, new_log_likelihood = compute_expectations(parameters)
        gain, log_likelihood = new_log_likelihood - log_likelihood, new_log_likelihood
        rate = gain / previous_gain if previous_gain > 0 else 0.0
        if extrapolate:  # A jump excites the fast directions, which then hide the slow ones.
            rate = slowest_rate = min(max(rate, slowest_rate), _MAX_REMEMBERED_RATE)
        previous_gain = gain
        get_observer().advance("fitting by EM", iteration + 1, None)
        yield EmState(parameters, counts, log_likelihood, max(gain, 0.0) / (1 - rate) if rate < 1 else inf)


def run_em[Parameters, Counts](
    compute_expectations: Expectation[Parameters, Counts],
    maximize: Callable[[Counts], Parameters],
    parameters: Parameters,
    *,
    tolerance: float,
    max_iterations: int,
) -> EmState[Parameters, Counts]:
    """Iterate until at most `tolerance` nats remain to be gained, or `max_iterations` (at least 1) times."""
    with reuse_threads():
        for state in islice(iterate_em(compute_expectations, maximize, parameters), max_iterations):
            if state.remaining_gain <= tolerance:
                break
    return state


def extrapolate_iterates[Table: NDArray[Any]](
    first: Table, second: Table, third: Table, max_length: float, weights: Table | None = None
) -> Table:
    """Return the SQUAREM step from three consecutive iterates (Varadhan and Roland 2008).

    The step length is from 1 to `max_length`, in the norm with these `weights`. No entry falls below `third` / 8.
    """
    step, curvature = second - first, third - 2 * second + first
    step_norm, curvature_norm = ((x**2 if weights is None else x**2 * weights).sum() for x in (step, curvature))
    length = min(max(float(step_norm / (curvature_norm + 1e-30)) ** 0.5, 1.0), max_length)
    return cast(Table, np.maximum(first + 2 * length * step + length**2 * curvature, third / 8))
