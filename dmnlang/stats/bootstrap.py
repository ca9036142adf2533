"""How often each link is selected when learning is repeated on resampled cases."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from dmnlang import limits
from dmnlang.data.dataset import Dataset, check_dataset
from dmnlang.data.resampling import BootstrapSampler
from dmnlang.errors import check_number
from dmnlang.graphs.chordal import sort_link
from dmnlang.learning.learn import learn
from dmnlang.learning.options import Options
from dmnlang.model.fit_metadata import NamedLink
from dmnlang.model.model import Model
from dmnlang.parallel.tasks import open_task_pool
from dmnlang.progress import get_observer
from dmnlang.tabular import ColumnTable, Tabular, tabulate_records


@dataclass(frozen=True)
class LinkFrequency:
    link: NamedLink
    """In name order."""
    frequency: float
    """The share of the resamples whose model has the link."""
    in_model: bool


@dataclass(frozen=True)
class BootstrapResult(Tabular):
    replicates: int
    rows: tuple[LinkFrequency, ...]
    """Most frequent first."""

    @cached_property
    def frequencies(self) -> dict[NamedLink, float]:
        return {row.link: row.frequency for row in self.rows}

    def build_table(self) -> ColumnTable:
        return tabulate_records(self.rows, record_type=LinkFrequency)


def bootstrap(
    data: Dataset, replicates: int = 200, *, seed: int = 0, model: Model | None = None, **options: Any
) -> BootstrapResult:
    """Learn with `options` from `replicates` resamples of the cases, and count how often each link is selected.

    A resample draws cases, or complete clusters, with replacement within each stratum, and each case keeps its
    sampling weight. If `model` is given, `options` default to those that learned it, and its links between variables of
    `data` are marked and listed even if they are never selected. A directed model's links are its arcs, in either
    direction.

    The frequency measures stability and is not the probability that a link is real: a resample repeats cases,
    which adds as much random dependence as the data already has, so weak links are selected too often.
    """
    check_dataset(data, "bootstrap")
    check_number("replicates", replicates, 1, limits.MAX_REPLICATES)
    parse_options = Options.from_keywords if model is None else partial(Options.from_model, model)
    options = dict(parse_options(seed=seed, **options).to_keywords())
    options.pop("seed", None)
    selection_counts: Counter[NamedLink] = Counter()
    with open_task_pool(_learn_replicate, (BootstrapSampler(data), seed, options), remote=True) as run:
        get_observer().advance("bootstrap", 0, replicates)
        for completed, links in enumerate(run(range(replicates)), 1):
            selection_counts.update(links)
            get_observer().advance("bootstrap", completed, replicates)
    marked = set() if model is None else set(filter(set(data.names).issuperset, _get_sorted_links(model)))
    ranked = sorted(selection_counts.keys() | marked, key=lambda link: (-selection_counts[link], link))
    return BootstrapResult(
        replicates, tuple(LinkFrequency(link, selection_counts[link] / replicates, link in marked) for link in ranked)
    )


def _learn_replicate(shared: tuple[BootstrapSampler, int, dict[str, Any]], index: int) -> set[NamedLink]:
    sampler, seed, options = shared
    return _get_sorted_links(learn(sampler.draw_replicate(np.random.default_rng([seed, index])), seed=seed, **options))


def _get_sorted_links(model: Model) -> set[NamedLink]:
    return set(map(sort_link, model.edges))
