"""A Metropolis chain over the tables with given lower-order margins."""

from math import exp, lgamma, sqrt

from dmnlang.arrays import Floats, Ints, Words
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import load, store
from dmnlang.splitmix import draw_uniform


@subroutine
def _get_log_factorial(tabulated: Floats, count: int) -> float:
    return load(tabulated, count) if count < len(tabulated) else lgamma(count + 1.0)


@subroutine
def _draw_box(shape: Ints, rng_state: Words, corners: Ints) -> None:
    """Draw two states on each axis, and write the cells of that box to the two rows of `corners`, by their parity."""
    half = 0
    for axis in range(len(shape)):
        size = shape[axis]
        position = draw_uniform(rng_state) * size
        first = int(position)
        second = int((position - first) * (size - 1))
        second += second >= first
        for corner in range(half):
            increased, decreased = corners[0, corner] * size, corners[1, corner] * size
            corners[0, corner], corners[0, half + corner] = increased + first, decreased + second
            corners[1, corner], corners[1, half + corner] = decreased + first, increased + second
        if not half:
            corners[0, 0], corners[1, 0] = first, second
        half = max(2 * half, 1)


@subroutine
def _try_move(table: Ints, inverse_fitted: Floats, log_factorials: Floats, rng_state: Words, corners: Ints) -> None:
    """Propose to add a step to the cells `corners[0]` and take it from `corners[1]`, which keeps every margin."""
    increased, decreased = corners[0], corners[1]
    precision, max_step = 0.0, load(table, load(decreased, 0))
    for corner in range(len(increased)):
        precision += load(inverse_fitted, load(increased, corner)) + load(inverse_fitted, load(decreased, corner))
        max_step = min(max_step, load(table, load(decreased, corner)))
    step = 1 + int(draw_uniform(rng_state) * 3 / sqrt(precision))
    if step > max_step:
        return
    log_odds = 0.0
    for corner in range(len(increased)):
        low, high = load(table, load(increased, corner)), load(table, load(decreased, corner))
        log_odds += _get_log_factorial(log_factorials, low) - _get_log_factorial(log_factorials, low + step)
        log_odds += _get_log_factorial(log_factorials, high) - _get_log_factorial(log_factorials, high - step)
    step *= draw_uniform(rng_state) < exp(log_odds)  # a branch here would be mispredicted
    for corner in range(len(increased)):
        store(table, load(increased, corner), load(table, load(increased, corner)) + step)
        store(table, load(decreased, corner), load(table, load(decreased, corner)) - step)


@kernel
def walk_fibre(
    table: Ints,
    shape: Ints,
    inverse_fitted: Floats,
    log_factorials: Floats,
    move_count: int,
    rng_state: Words,
    corners: Ints,
    samples: Ints,
) -> None:
    """Advance the flat `table` by `move_count` proposed moves, then copy it to `samples[i]`, for each i.

    `inverse_fitted` is 1 / the fitted table, which is constant on the fibre, so steps scaled by it are as likely as
    their reverse. `corners` is scratch space for the two halves of a box.
    """
    for sample in range(len(samples)):
        for _ in range(move_count):
            _draw_box(shape, rng_state, corners)
            _try_move(table, inverse_fitted, log_factorials, rng_state, corners)
        for cell in range(len(table)):
            samples[sample, cell] = table[cell]
