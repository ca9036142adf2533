"""The struct that the counting kernels share."""

from dmnlang.arrays import Codes, Floats, Ints, Words
from dmnlang.jit.structs import Struct

MAX_BITSET_CELLS = 512
"""A table with more cells is counted faster by a pass over the rows."""
CHUNK_VECTORS = 16
"""Vectors of words that are counted together, so that they stay in the processor cache."""
KEY, PARENT, BITSET_OFFSET, UNCOUNTED = range(4)
"""The rows of `CountState.conjunctions`. A conjunction of states is its parent and one more bit set.

UNCOUNTED lists the conjunctions that were not in the cache.
"""


class CountState(Struct):
    """The cases, a cache of entropies, and one thread's scratch space."""

    total: float
    """K."""
    unit: float
    """The number of cases that an integer weight of 1 represents."""
    sizes: Ints
    answer_sizes: Ints
    """The state counts without the missing state, which is the last. A variable with no other state keeps it."""
    codes: Codes
    """(variables, distinct rows), as vectors."""
    weights: Ints
    reference: Ints
    """Each variable's most frequent answer. It has no bit set: its counts come by subtraction."""
    first: Ints
    """The index of each variable's first bit set, or −1 if it has too many states for them."""
    bits: Words
    """The bit sets, each as many vectors long as `word_weights`."""
    word_weights: Codes
    exact_bits: bool
    """Whether counts may come from the bit sets. Their sampling weights are rounded."""
    bit_total: int
    """The sum of the weights of all bits."""
    n_log_n: Floats
    salts: Ints
    """A random word for each variable, then each bit set. A set's key in the cache is the sum of its members'."""
    cache_keys: Ints
    cache_values: Floats
    """The same memory as the keys, which are at the even indices."""
    conjunction_cache: Ints
    """Keys at the even indices, each followed by the count of its conjunction."""
    table: Ints
    row_cells: Codes
    """For one chunk, the 16-bit cell of each row."""
    packed_row_cells: Ints
    """The same memory, as four cells to a word."""
    masks: Words
    """For one chunk, the rows that observe every member of the current table."""
    conjunctions: Ints
    """A column for each cell of the current table."""
    spare_table: Ints
    work: int
    """A deterministic count of the operations so far, scaled to approximate nanoseconds."""
