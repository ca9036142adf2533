"""Metadata of a fitted model: its score, description length and search steps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import e, lgamma, log, log2
from typing import Any, Literal, get_args

import numpy as np

from dmnlang.arrays import Floats
from dmnlang.data.dataset import Dataset
from dmnlang.data.provenance import Provenance
from dmnlang.distribution.factor import Factor
from dmnlang.errors import check_choice

NamedLink = tuple[str, str]
ScoreName = Literal["mdl", "xiang", "bic", "aic"]
StepKind = Literal["required", "start", "lookahead", "interaction", "refinement", "trend", "design", "edit", "arc"]
MissingMode = Literal["ignore", "state"]


def check_missing_mode(missing: object) -> None:
    check_choice("missing", missing, get_args(MissingMode))


@dataclass(frozen=True)
class Score:
    """A scoring function: the cost of a model in bits."""

    name: ScoreName = "mdl"
    penalty: float = 1.0
    bits: float | None = None
    """The cost of one parameter under `xiang`; ½ log2 K if None."""

    def compute_parameter_bits(self, size: float) -> float:
        """Return the cost of one parameter, before the penalty, with `size` cases."""
        if self.name == "aic":
            return log2(e)
        return log2(size) / 2 if self.bits is None else self.bits

    def compute_structure_bits(self, variables: int, links: int, cliques: int, members: int) -> float:
        """Return the cost of the graph, before the penalty. `members` is the sum of the cliques' sizes."""
        if self.name == "mdl":
            pairs = variables * (variables - 1) // 2
            return (lgamma(pairs + 1) - lgamma(links + 1) - lgamma(pairs - links + 1)) / log(2)
        if self.name == "xiang":
            return cliques * log2(cliques) + members * log2(variables)
        return 0.0

    def tabulate_link_bits(self, variables: int, max_links: int) -> Floats:
        """Return the part of `compute_structure_bits` that depends on `links`, for 0 to `max_links` links."""
        pairs, links = variables * (variables - 1) // 2, np.arange(max_links)
        return np.append(0.0, np.log2((pairs - links) / (links + 1)).cumsum() * (self.name == "mdl"))


@dataclass(frozen=True)
class Change:
    """The difference in description length between two models; negative is an improvement."""

    crux: tuple[str, ...]
    delta_parameters: int
    delta_model_bits: float
    delta_data_bits: float
    delta_total_bits: float


@dataclass(frozen=True)
class Step:
    """One move of a search, or one edit. In a directed model the links are arcs, parent first."""

    kind: StepKind
    links: tuple[NamedLink, ...]
    removed: tuple[NamedLink, ...]
    change: Change


@dataclass(frozen=True)
class ClassFit:
    """The settings with which latent classes were fitted."""

    shrinkage: float
    """The number of pseudo-cases that pull each row of a class's table towards the pooled model."""
    validation_scores: tuple[tuple[int, float], ...] = ()
    """For `classes=auto`: each class count that was tried, and its mean held-out log-likelihood."""
    trend_counts: tuple[tuple[int, ...], ...] = field(default=(), repr=False)
    """For each member and variable, how many of its last parents have a trend. It is not saved in a file."""


@dataclass(frozen=True)
class TrendLink:
    """A link x–y whose clique has the table a(x, S) · b(y, S) · exp(`theta` · u(x) · v(y))."""

    link: NamedLink
    theta: float
    sign: int
    """1 if the ends rise together, −1 if they are opposed, and 0 if an end is unordered."""
    scores: tuple[tuple[float, ...], tuple[float, ...]]
    """u and v, for each state of x and of y. They have mean 0 and variance 1."""
    parameters: int
    """1 for `theta`, plus the free scores of each unordered end."""
    table_parameters: int
    """The parameters that a full table would have added."""
    saved_bits: float
    """The data bits that the link saved when it was added."""


@dataclass(frozen=True)
class FitMetadata:
    """A model's description length on its training cases."""

    score: Score
    size: float
    """K."""
    model_bits: float
    data_bits: float
    steps: tuple[Step, ...] = ()
    missing: MissingMode = "ignore"
    """Whether a blank is unobserved (`ignore`) or a state of the model."""
    data: Dataset | None = None
    """The training cases; a model opened from a file has none."""
    provenance: Provenance | None = None
    """Identifies the training cases when `data` is None."""
    trends: tuple[TrendLink, ...] = ()
    """In the order of fitting."""
    observed_tables: tuple[Factor, ...] = ()
    """The observed counts of the cliques that contain a trend link, from which an edit refits the trends."""
    class_fit: ClassFit | None = None
    """Set if the model was learned with `classes=` or `ensemble=`."""
    options: Mapping[str, Any] = field(default=frozendict(), compare=False, repr=False)
    """The options of the `learn` that produced the model, where they differ from the defaults."""

    @property
    def origin(self) -> Provenance | None:
        """Identifies the training cases."""
        return self.provenance if self.data is None else self.data.provenance

    @property
    def total_bits(self) -> float:
        return self.score.penalty * self.model_bits + self.data_bits
