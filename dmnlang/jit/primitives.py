# mypy: disable-error-code="empty-body"
"""Bit operations, and a vector of `LANES` numbers as a value in kernels.

Counting loops are too short and too nested for LLVM to vectorise automatically. With explicit vectors they keep their
sums in registers, and LLVM still lowers them to what the machine has: AVX-512, AVX2 or NEON. Vectors take the
operators + - * / & | ^, which convert the right operand to the type of the left.

Short vectors (`SHORT_LANES`) support the operators, `load`, `store`, `zeros_like` and the four float operations from
`sum_float_lanes` to `exponentiate_lanes`.
"""

from typing import Any

import numpy as np

from dmnlang.jit.decorators import primitive


@primitive
def popcount(word: Any) -> int:
    """The number of set bits in a word. LLVM vectorises it."""


@primitive
def count_trailing_zeros(word: Any) -> int:
    """The position of the lowest set bit of a word that is not zero."""


@primitive
def load(array: Any, index: Any) -> Any:
    """Row `index` of an array of vectors, or element `index` of a flat array: one loop can serve both."""


@primitive
def store(array: Any, index: Any, value: Any) -> None:
    """The reverse of `load`. A number is stored in every lane."""


@primitive
def zeros_like(array: Any) -> Any:
    """A zero of the type that `load` gives for `array`."""


@primitive
def popcount_lanes(words: Any) -> Any:
    """The number of set bits in each lane."""


@primitive
def sum_lanes(words: Any) -> int:
    """The sum of the lanes."""


@primitive
def sum_float_lanes(vector: Any) -> float:
    """The sum of the lanes, added pairwise."""


@primitive
def find_lane_maximum(vector: Any) -> float:
    """The largest of the float lanes."""


@primitive
def clamp_lanes(vector: Any, minimum: float) -> Any:
    """The larger of each float lane and `minimum`."""


@primitive
def exponentiate_lanes(vector: Any) -> Any:
    """exp of each single-precision lane, which must be at most 0. Below −30 the result is 0, never a denormal."""


@primitive
def find_lanes_above(vector: Any, limit: Any) -> np.uint64:
    """The bit set of the lanes that exceed `limit`, or are not a number. Integers are compared as unsigned."""


@primitive
def select_minimum(a: Any, b: Any) -> Any:
    """The smaller of two floats or unsigned integers in each lane."""


@primitive
def approximate_log2_ratio(a: Any, b: Any) -> Any:
    """log2(a / b) to within 0.087 in each lane, computed from the bits of two positive single-precision floats."""


@primitive
def copy_eight_lanes(target: Any, offset: int, source: Any, row: Any, shift: int) -> None:
    """target[offset : offset + 8] = source[row] + shift, in one vector of 32-bit integers."""
