"""The scan against a reference that fits every set, and the work budget."""

from itertools import combinations
from math import log2, prod
from pathlib import Path

import numpy as np
import pytest
from observers import NoteRecorder
from scipy.stats import chi2, rankdata
from simulated import add_noise, generate_dependent_data, generate_planted_triples, make_dataset

from dmnlang import load
from dmnlang.counting.index import BitsetIndex
from dmnlang.data.dataset import Dataset
from dmnlang.errors import DmnError
from dmnlang.learning.interactions import lanes, screening
from dmnlang.learning.interactions.budget import choose_search_depth
from dmnlang.learning.interactions.fitting import TermFitter
from dmnlang.learning.interactions.scan import InteractionScan
from dmnlang.learning.interactions.scores import create_nominal_scores, create_ordinal_scores
from dmnlang.learning.interactions.screening import LaneLayout
from dmnlang.learning.interactions.sharding import ScanMonitor
from dmnlang.learning.learn import learn
from dmnlang.learning.options import Options
from dmnlang.model.fit_metadata import Score
from dmnlang.progress import Observer, observed_by


def list_lines(shape):
    """Return the indicator of each line of cells along an axis. They span the lower-order terms."""
    cells = np.arange(prod(shape)).reshape(shape)
    starts = [np.broadcast_to(cells.min(axis, keepdims=True), shape).ravel() for axis in range(len(shape))]
    return [axis_starts == start for axis_starts in starts for start in np.unique(axis_starts)]


def compute_deviance_bits(table, columns):
    """Fit a Poisson regression on `columns` by iteratively reweighted least squares."""
    design, counts = np.array(columns, float).T, table.ravel()
    means = counts + 0.5
    for _ in range(30):
        root, working = np.sqrt(means), np.log(means) + (counts - means) / means
        means = np.exp(design @ np.linalg.lstsq(design * root[:, None], working * root, rcond=1e-12)[0]).clip(1e-12)
    return counts[counts > 0] @ np.log2(counts[counts > 0] / means[counts > 0])


def fit_by_scaling(table):
    fitted = np.ones(table.shape)
    for axis in list(range(table.ndim)) * 200:
        fitted *= table.sum(axis, keepdims=True) / fitted.sum(axis, keepdims=True).clip(1e-300)
    return table[table > 0] @ np.log2(table[table > 0] / fitted[table > 0])


def compute_naive_gains(data, size, penalty, target=None, keep_blanks=False):
    """Fit every set's table, with no screen."""
    others = [index for index in range(len(data.names)) if index != target]
    sets = [{*chosen, target} - {None} for chosen in combinations(others, size - (target is not None))]
    for members in map(sorted, sets):
        table = data.count_table(members)
        for axis, member in enumerate(members):
            if (blank := data.variables[member].missing) is not None and not keep_blanks:
                table = np.delete(table, blank, axis)
        cost = prod(n - 1 for n in table.shape) * log2(data.design.effective_size) / 2 + log2(len(sets))
        yield tuple(members), fit_by_scaling(table) - penalty * cost


def run_scan(data, order=3, top=1000, penalty=1.0, missing="ignore", **options):
    cases = BitsetIndex(data)
    scan = InteractionScan(cases, create_nominal_scores(cases, missing), Score(penalty=penalty), top, **options)
    return {members: gain for gain, members in scan.find_best_sets(range(3, order + 1))}


@pytest.mark.parametrize(
    "kind",
    ["plain", "counts", "weights", "blanks", "blank states", "target", "wide", "binary", "blanks in binary", "sparse"],
)
def test_scan_matches_fitting_every_set(kind):
    rng, max_states = np.random.default_rng(7), 2 if "binary" in kind or kind == "sparse" else 4
    data = generate_dependent_data(len(kind), 34 if kind == "target" else 9, cases=3000, max_states=max_states)
    if kind == "counts":
        data = Dataset.from_codes(data.variables, data.codes, counts=rng.integers(1, 5, 3000))
    if kind == "weights":
        data = Dataset.from_codes(data.variables, data.codes, weights=rng.lognormal(sigma=0.5, size=3000))
    if kind.startswith("blank"):
        data = make_dataset(np.where(rng.random((9, 3000)) < rng.random((9, 1)) * 0.5, -1, data.codes.astype(int)))
    if kind == "sparse":
        data = make_dataset(data.codes * (rng.random(3000) < 0.1) * (rng.random((9, 3000)) < 0.6))
    if kind == "wide":
        wide = rng.integers(30, size=3000)
        data = make_dataset([*data.codes, wide, add_noise(rng, wide + data.codes[0], 2, 0.1)])
    target, order, penalty = (7, 3, 0.2) if kind == "target" else (None, 4 if kind in ("plain", "binary") else 3, 0.3)
    missing = "state" if kind == "blank states" else "ignore"
    gains = {}
    for size in range(3, order + 1):
        gains.update(compute_naive_gains(data, size, penalty, target, missing == "state"))
    expected = {members: gain for members, gain in gains.items() if gain > 0}
    found = run_scan(data, order, 1000, penalty, missing, target=target)
    assert len(expected) >= 3
    assert found == pytest.approx(expected, abs=0.05)
    assert list(run_scan(data, order, 2, penalty, missing, target=target)) == list(found)[:2]


@pytest.mark.parametrize("target", [None, 0])
def test_tiles_and_the_pair_cache_do_not_change_the_result(monkeypatch, target):
    data = generate_dependent_data(0, variables=330, cases=400, max_states=4)
    expected = run_scan(data, penalty=0.3 if target == 0 else 1, target=target)
    monkeypatch.setattr(lanes, "MAX_TILE_BYTES", 15_000)
    monkeypatch.setattr(screening, "MAX_PAIR_CACHE_BYTES", 0)
    cases = BitsetIndex(data)
    assert len(LaneLayout(cases, np.arange(330), create_nominal_scores(cases, "state")).blocks.split_tiles(1)) > 1
    assert run_scan(data, penalty=0.3 if target == 0 else 1, target=target) == expected != {}


def test_binary_bound_dismisses_no_set_that_gains():
    """Densities from 0.2% to 50% and two hidden classes give empty cells, and gains near every threshold."""
    rng = np.random.default_rng(0)
    rates = np.geomspace(0.002, 0.5, 70)[:, None] * rng.choice([0.1, 1.9], (70, 3))[:, rng.integers(3, size=4000)]
    data = make_dataset((rng.random((70, 4000)) < rates).astype(int), sizes=[2] * 70)
    cases, sets = BitsetIndex(data), np.array(list(combinations(range(70), 3)), np.int32)
    min_bits = np.tile([0.0, np.inf], (len(sets), 1))
    bits = TermFitter(cases, create_nominal_scores(cases, "ignore")).compute_data_bits(sets, min_bits)[:, 0]
    for penalty in (0.25, 0.5, 1):
        expected = sets[bits > penalty * (log2(4000) / 2 + log2(len(sets))) + 1e-6]
        assert set(run_scan(data, top=10**5, penalty=penalty)) == set(map(tuple, expected.tolist())) != set()


@pytest.mark.parametrize("term", ["table", "trend"])
@pytest.mark.parametrize("given", [(), (3,)])
def test_term_fit_matches_poisson_regression(term, given):
    rng = np.random.default_rng(1)
    a, b, stratum = rng.integers(3, size=4000), rng.binomial(3, 0.4, 4000), rng.integers(2, size=4000)
    y = np.digitize(0.3 * (a - 1) * (b - 1) + stratum * a + rng.normal(size=4000), [0, 1.2])
    data = make_dataset([a, b, y, stratum], ordered=True)
    cases = BitsetIndex(data)
    fit = TermFitter(cases, create_ordinal_scores(data, cases, "ignore")).fit_term([0, 1, 2], term, given)

    tables = data.count_table([*given, 0, 1, 2]).reshape(-1, 3, 4, 3)
    ranks = [np.unique(rankdata(column)) / 4000 for column in (a, b, y)]
    shared = np.eye(36) if term == "table" else [np.einsum("i,j,k", *ranks).ravel()]
    columns = [np.tile(column, len(tables)) for column in shared]
    lower_order = [
        np.kron(stratum_mask, line) for stratum_mask in np.eye(len(tables)) for line in list_lines((3, 4, 3))
    ]
    expected = compute_deviance_bits(tables, lower_order) - compute_deviance_bits(tables, lower_order + columns)
    assert fit.data_bits == pytest.approx(expected, abs=1e-3) and fit.df == (12 if term == "table" else 1)
    assert term == "table" or fit.coefficient > 0


@pytest.mark.parametrize("blank_share", [0, 0.25])
def test_screen_keeps_every_significant_trend_and_table(blank_share):
    """Skewed items that share a factor have many trend terms near the threshold."""
    rng = np.random.default_rng(2)
    latent = rng.uniform(0, 1.3, (20, 1)) * rng.exponential(size=1500) + rng.normal(size=(20, 1500))
    columns = [np.digitize(row, np.sort(rng.uniform(-1, 2.5, rng.integers(1, 5)))) for row in latent]
    data = make_dataset(np.where(rng.random((20, 1500)) < blank_share, -1, columns), ordered=True)
    cases = BitsetIndex(data)
    scores = create_ordinal_scores(data, cases, "ignore")
    scan = InteractionScan(cases, scores, Score(), 10**4)
    scan.critical_bits = chi2.isf(0.002, np.arange(100).clip(1)) / (2 * np.log(2))
    fitter, expected = TermFitter(cases, scores), set()
    for members in combinations(range(20), 3):
        for term in ("table", "trend"):
            fit = fitter.fit_term(members, term)
            if fit.data_bits > scan.critical_bits[fit.df]:
                expected.add(members)
    assert {members for _, members in scan.find_best_sets(range(3, 4))} == expected and len(expected) > 10


@pytest.mark.parametrize(
    ("states", "cases", "blank_share"), [(4, 2000, 0), (5, 3000, 0), (5, 6000, 0.25), (12, 20_000, 0)]
)
def test_sketches_find_the_planted_sets_of_the_exact_scan(states, cases, blank_share):
    data, _ = generate_planted_triples(states, states, variables=45, cases=cases, triples=8)
    rng = np.random.default_rng(0)
    codes = np.array([rng.permutation(states)[column] for column in data.codes])
    data = make_dataset(np.where(rng.random(codes.shape) < blank_share, -1, codes))
    exact, sketched = run_scan(data), run_scan(data, sketched=True)
    assert sketched.items() <= exact.items() and len(exact) >= 8
    assert list(sketched)[:8] == list(exact)[:8]


@pytest.mark.parametrize("shares", [[0.2] * 5, [0.05, 0.1, 0.2, 0.4, 0.25]])
def test_sketches_find_interactions_of_low_rank(shares):
    """The third variable depends on the parity of two thresholds, which is one contrast among 64."""
    rng, columns = np.random.default_rng(0), []
    for _ in range(20):
        a, b, c, other = rng.choice(5, (4, 3000), p=shares)
        for _ in range(2):
            c = np.where(((a < 3) ^ (b < 3)) != (c < 3), other, c)
            other = rng.permutation(other)
        columns += [a, b, c]
    data = make_dataset(columns)
    assert run_scan(data, sketched=True) == run_scan(data) and len(run_scan(data)) == 20


def test_sketches_leave_other_variables_to_the_exact_screen():
    rng = np.random.default_rng(0)
    columns = [rng.integers(size, size=8000) for size in [2] * 4 + [6] * 30 + [30]]
    columns += [add_noise(rng, columns[0] + columns[1], 2, 0.5), add_noise(rng, columns[4] + columns[5], 6, 0.3)]
    columns.append(add_noise(rng, columns[6] + columns[34], 6, 0.05))
    data = make_dataset(columns, weights=rng.uniform(0.8, 1.2, 8000))
    assert set(run_scan(data, sketched=True)) == {(0, 1, 35), (4, 5, 36), (6, 34, 37)}


def test_default_depth_falls_as_the_table_widens():
    rng = np.random.default_rng(0)
    depths = []
    for variable_count in (12, 300, 4000, 20_000):
        data = make_dataset(rng.integers(3, size=(variable_count, 300), dtype=np.int8))
        options = choose_search_depth(data, Options())
        depths.append((options.order, options.lookahead))
    assert depths == [(4, 3), (3, 2), (2, 2), (2, 1)]


def test_default_learn_finds_parity_of_four_and_reports_its_depth():
    bits = np.random.default_rng(0).integers(2, size=(9, 1000))
    data = make_dataset([*bits, bits[:3].sum(axis=0) % 2])
    model = learn(data)
    assert ("v000", "v001", "v002", "v009") in model.cliques and model.fit.options == {"order": 4, "lookahead": 3}
    assert not learn(data, order=3).links and learn(data, order=3, lookahead=2).fit.options["lookahead"] == 2


def test_default_learn_gives_the_complete_graph_on_xiang_and_lees_first_table():
    data = load(Path(__file__).parents[2] / "examples" / "table1.csv", counts="cases")
    assert len(learn(data).links) == 6


def test_duration_is_extrapolated_from_the_later_shards():
    with observed_by(recorder := NoteRecorder()):
        monitor = ScanMonitor("scanning", 10**12, "lower order=")
        for seconds in [9.0] + [0.036] * 50:
            monitor.record_shard(1e-6, seconds)
    assert recorder.notes == ["scanning 1,000,000,000,000 sets of variables takes one core about 10 h; lower order="]


def test_long_scan_is_announced_and_one_over_the_limit_is_rejected():
    class NoteInterrupter(Observer):
        def note(self, message):
            if "compiling" not in message:
                raise KeyboardInterrupt(message)

    data = make_dataset(np.random.default_rng(0).integers(2, size=(1000, 500)))
    with observed_by(NoteInterrupter()), pytest.raises(KeyboardInterrupt, match=r"about [\d,]+ h; lower order="):
        run_scan(data, order=5)
    with pytest.raises(DmnError, match="the limit is 1e"):
        run_scan(data, order=8)
