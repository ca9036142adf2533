"""Contingency tables of rows whose class is known."""

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Floats, Ints
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.structs import Struct
from dmnlang.learning.classes.expectation_kernels import compute_cells


class LabeledCases(Struct):
    """Weighted rows, each with a class."""

    codes: NDArray[np.uint16]
    """Shape (variables, rows). A code equal to the variable's size is a blank."""
    sizes: Ints
    has_blanks: NDArray[np.bool_]
    classes: NDArray[np.uint32]
    class_count: int
    weights: Floats
    cells: NDArray[np.uint32]
    """Scratch space: the cell of each row."""


@subroutine
def count_table(cases: LabeledCases, leading: Ints, trailing: Ints, table: Floats) -> None:
    """Count the rows that observe all the variables in the table with axes (*leading, class, *trailing)."""
    cells, classes, weights, class_count = cases.cells, cases.classes, cases.weights, np.uint32(cases.class_count)
    for row in range(len(cells)):
        cells[row] = 0
    compute_cells(cases.codes, cases.sizes, leading, cells)
    for row in range(len(cells)):
        cells[row] = cells[row] * class_count + classes[row]
    compute_cells(cases.codes, cases.sizes, trailing, cells)
    discarded = np.uint32(len(table) - 1)
    for position in range(len(leading) + len(trailing)):
        variable = leading[position] if position < len(leading) else trailing[position - len(leading)]
        if cases.has_blanks[variable]:
            column, blank = cases.codes[variable], cases.sizes[variable]
            for row in range(len(cells)):
                cells[row] = discarded if column[row] == blank else cells[row]
    for cell in range(len(table)):
        table[cell] = 0.0
    for row in range(len(cells)):
        table[cells[row]] += weights[row]


@kernel
def count_families(cases: LabeledCases, scope_starts: Ints, members: Ints, offsets: Ints, counts: Floats) -> None:
    """Fill `counts`, which is (cells + 1) × classes flattened, with each family's available cases."""
    for family in range(len(offsets) - 1):
        table = counts[offsets[family] * cases.class_count : offsets[family + 1] * cases.class_count + 1]
        count_table(cases, members[scope_starts[family] : scope_starts[family + 1]], members[:0], table)
