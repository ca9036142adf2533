"""Pictures: measured by matplotlib's own renderer, and read back as files."""

import re
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import networkx
import numpy as np
import pytest
from geometry import count_overlaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_hex
from matplotlib.image import imread
from observers import NoteRecorder
from simulated import make_dataset

import dmnlang
from dmnlang import limits
from dmnlang.errors import DmnError
from dmnlang.learning.analysis.frontier import FrontierRow
from dmnlang.learning.parameters.fitting import fit_links
from dmnlang.model.fit_metadata import Change, Step
from dmnlang.model.generate import generate
from dmnlang.progress import observed_by
from dmnlang.render.canvas import BLUE, GREY, ORANGE
from dmnlang.render.edges import measure_edges, select_subgraph
from dmnlang.render.figures import build_cliques_figure, build_graph_figure
from dmnlang.render.image_export import draw_cliques, draw_frontier, draw_graph

WORDS = ["household", "income", "before", "taxes", "trust", "in", "WASHINGTON", "how", "often", "attends"]
SPECIAL_NAMES = ["<script>alert(1)</script>", r"$\frac{1}$", "=1+1", 'a "b" \\', "&lt;", "[red]x"]


def build_model(names, links=()):
    data = make_dataset(np.random.default_rng(0).integers(2, size=(len(names), 40)), names=names)
    return fit_links(data, links)


def generate_survey_model(size):
    """A chordal graph with long names, some of them unlinked."""
    rng = np.random.default_rng(size)
    names = [" ".join([f"Q{number}", *rng.choice(WORDS, rng.integers(0, 14))]) for number in range(size)]
    cliques, links = [names[:1]], []
    for name in names[1 : size - size // 12]:
        others = rng.permutation(cliques[rng.integers(len(cliques))])[: rng.integers(1, 4)].tolist()
        cliques.append([*others, name])
        links += [(other, name) for other in others]
    return build_model(names, links)


def build_figure(model, frequencies=None):
    return build_graph_figure(measure_edges(select_subgraph(model, frequencies)))


def attach_steps(model, *steps):
    built_steps = tuple(Step(kind, links, (), Change((), 0, 0, 0, 0)) for kind, links in steps)
    return replace(model, fit=replace(model.fit, steps=built_steps))


def read_svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("size", [5, 60])
@pytest.mark.parametrize("picture", ["graph", "bootstrap", "cliques"])
def test_labels_lie_in_their_boxes_and_nothing_collides(size, picture):
    model = generate_survey_model(size)
    frequencies = dict.fromkeys(model.links, 1.0) if picture == "bootstrap" else None
    figure = build_cliques_figure(model) if picture == "cliques" else build_figure(model, frequencies)
    figure.set_dpi(144)
    renderer, axes = FigureCanvasAgg(figure).get_renderer(), figure.axes[0]
    (outlines,) = [collection for collection in axes.collections if isinstance(collection, PatchCollection)]
    boxes = [path.get_extents().transformed(axes.transData) for path in outlines.get_paths()]
    assert len(boxes) >= (len(model.cliques) if picture == "cliques" else size)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))

    extents = [text.get_window_extent(renderer).padded(-0.5) for text in axes.texts]
    corners = np.array([extent.extents for extent in extents])
    assert count_overlaps((corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]) == 0
    assert (corners[:, :2] >= 0).all() and (corners[:, 2:] <= figure.bbox.size).all()
    frames = np.array([[*box.min, *box.max] for box in boxes])
    for text, extent, corner in zip(axes.texts, extents, corners, strict=True):
        if text.get_gid():
            assert ((frames[:, :2] <= corner[:2]) & (frames[:, 2:] >= corner[2:])).all(axis=1).any()
        else:
            assert not extent.count_overlaps(boxes)


def build_signed_model():
    """B rises strongly with A, C falls weakly with A, D is unordered, and F is the parity of D's first state and E."""
    rng = np.random.default_rng(0)
    a, e = rng.integers(2, size=(2, 4000))
    b, c = a ^ (rng.random(4000) < 0.05), a ^ (rng.random(4000) < 0.7)
    d = np.where(rng.random(4000) < 0.5, a, rng.integers(3, size=4000))
    columns = {"A": a, "B": b, "C": c, "E": e, "F": e ^ (d == 0)}
    answers = {name: np.array(["no", "yes"])[column].tolist() for name, column in columns.items()}
    data = dmnlang.load(answers | {"D": np.array(["red", "green", "blue"])[d].tolist()})
    links = [("A", "B"), ("A", "C"), ("A", "D"), ("D", "E"), ("D", "F"), ("E", "F")]
    return attach_steps(fit_links(data, links), ("lookahead", links[:2]), ("interaction", links[3:]))


def test_width_shows_strength_color_shows_sign_and_dashes_show_hidden_links():
    model = build_signed_model()
    (lines,) = [
        collection for collection in build_figure(model).axes[0].collections if collection.get_gid() == "connectors"
    ]
    links = ["".join(sorted(link)) for link in model.links]
    widths = dict(zip(links, lines.get_linewidths(), strict=True))
    colors = dict(zip(links, map(to_hex, lines.get_colors()), strict=True))
    bits = {"".join(sorted(row.link)): row.bits for row in dmnlang.strength(model)}
    assert sorted(links, key=widths.get) == sorted(links, key=bits.get) and widths["AB"] > 3 * widths["AC"]
    assert (colors["AB"], colors["AC"], colors["AD"]) == (BLUE, ORANGE, GREY)
    dashed = {link for link, (_, dashes) in zip(links, lines.get_linestyles(), strict=True) if dashes}
    assert dashed == {"DE", "DF", "EF"}


def test_graph_files_mark_multi_link_steps_and_signs(tmp_path):
    for name in "g.dot", "g.graphml":
        draw_graph(build_signed_model(), tmp_path / name)
    assert (tmp_path / "g.dot").read_text().count("style=dashed") == 5
    assert networkx.read_graphml(tmp_path / "g.graphml").edges["A", "C"]["sign"] == -1


@pytest.mark.parametrize(("depth", "expected"), [(None, "AB"), (2, "ABCD"), (9, "ABCDEF")])
def test_focus_draws_a_neighborhood_and_marks_its_center(tmp_path, depth, expected):
    model = build_signed_model()
    draw_graph(model, tmp_path / "g.svg", focus="B", depth=depth)
    assert "".join(sorted(text for text in read_svg_texts(tmp_path / "g.svg") if text in model.names)) == expected
    assert (tmp_path / "g.svg").read_text().count("#ffeaa0") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"focus": "Q"}, "unknown variable"), ({"depth": 2}, "needs a focus"), ({"focus": "A", "depth": 0}, "depth")],
)
def test_invalid_focus_is_rejected(tmp_path, options, message):
    with pytest.raises(DmnError, match=message):
        draw_graph(build_model(list("AB")), tmp_path / "g.svg", **options)


def test_boxes_show_variable_labels_and_the_high_state_of_a_signed_link(tmp_path):
    data = dmnlang.load({"q1": ["Clinton", "Dole"] * 20, "q2": ["no", "yes"] * 20})
    data = replace(data, variables=(replace(data.variables[0], label="Vote"), data.variables[1]))
    draw_graph(fit_links(data, [("q1", "q2")]), tmp_path / "g.svg")
    assert read_svg_texts(tmp_path / "g.svg")[:4] == ["q1", "Vote", "high: Dole", "q2"]


def test_a_directed_model_shows_its_arcs_and_not_its_moral_links(tmp_path):
    model = generate("grid", size=3)
    (heads,) = [
        collection for collection in build_figure(model).axes[0].collections if collection.get_gid() == "arrowheads"
    ]
    assert len(heads.get_paths()) == 12 < len(model.links)
    draw_graph(model, tmp_path / "g.graphml")
    assert set(networkx.read_graphml(tmp_path / "g.graphml").edges) == set(model.arcs)


def test_bootstrap_frequencies_label_the_links_in_every_format(tmp_path):
    model = build_model(["B", "A", "C"], [("B", "A"), ("A", "C")])
    for name in ("g.svg", "g.dot", "g.graphml"):
        draw_graph(model, tmp_path / name, {("A", "B"): 0.85})
    assert {"85%", "0%"} <= set(read_svg_texts(tmp_path / "g.svg"))
    assert '"B" -- "A" [label="85%"]' in (tmp_path / "g.dot").read_text()
    assert networkx.read_graphml(tmp_path / "g.graphml").edges["A", "B"]["frequency"] == 0.85


def test_names_stay_text(tmp_path):
    model = build_model([*SPECIAL_NAMES, "bell\x07\x1b[2J"], [SPECIAL_NAMES[:2]])
    with matplotlib.rc_context({"text.usetex": True}):
        for name in ("g.svg", "g.png", "g.pdf", "g.dot", "g.graphml"):
            draw_graph(model, tmp_path / name)
    assert "".join(SPECIAL_NAMES) in "".join(read_svg_texts(tmp_path / "g.svg"))
    assert list(networkx.read_graphml(tmp_path / "g.graphml"))[:-1] == SPECIAL_NAMES
    dot = (tmp_path / "g.dot").read_text()
    assert r'"a \"b\" \\";' in dot and '"&amp;lt;";' in dot and "\x1b" not in dot


def test_long_names_that_differ_only_in_the_middle_keep_that_part(tmp_path):
    draw_graph(build_model([f"{'start ' * 10}{word}{' end' * 15}" for word in ("x", "y")]), tmp_path / "g.svg")
    assert re.findall(r"\b[xy]\b", " ".join(read_svg_texts(tmp_path / "g.svg"))) == ["x", "y"]


def test_missing_glyphs_give_a_note_for_png_but_not_svg(tmp_path):
    with observed_by(recorder := NoteRecorder()):
        draw_graph(build_model(["年齢", "âge"]), tmp_path / "g.svg")
        assert not recorder.notes and "年齢" in read_svg_texts(tmp_path / "g.svg")
        draw_graph(build_model(["年齢", "âge"]), tmp_path / "g.png")
    assert len(recorder.notes) == 1 and ".svg" in recorder.notes[0]


@pytest.mark.parametrize("suffix", [".svg", ".png", ".pdf"])
def test_the_same_model_gives_the_same_bytes(tmp_path, suffix):
    for name in "ab":
        draw_cliques(generate_survey_model(8), tmp_path / f"{name}{suffix}")
    assert (tmp_path / f"a{suffix}").read_bytes() == (tmp_path / f"b{suffix}").read_bytes()


def test_frontier_chart_names_its_evaluation_cases(tmp_path):
    rows = [FrontierRow(width, 1e6 - 1e5 * width, 10**width, width - 9.0, "test", None) for width in range(3)]
    draw_frontier(rows, tmp_path / "f.svg")
    assert {"Log-likelihood of a held-out case", "900,000"} <= set(read_svg_texts(tmp_path / "f.svg"))


def test_an_empty_frontier_is_rejected(tmp_path):
    with pytest.raises(DmnError, match="rows is empty"):
        draw_frontier([], tmp_path / "f.svg")


def test_a_png_is_scaled_down_to_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PICTURE_PIXELS", 40_000)
    draw_graph(generate_survey_model(5), tmp_path / "g.png")
    assert 35_000 < imread(tmp_path / "g.png")[..., 0].size <= 40_000


def test_an_unknown_suffix_or_too_large_a_graph_is_rejected(tmp_path, monkeypatch):
    with pytest.raises(DmnError, match=r"\.svg, \.png, \.pdf, \.dot or \.graphml"):
        draw_graph(generate_survey_model(5), tmp_path / "g.jpg")
    with pytest.raises(DmnError, match=r"\.png or \.pdf"):
        draw_cliques(generate_survey_model(5), tmp_path / "g.dot")
    monkeypatch.setattr(limits, "MAX_PICTURE_BOXES", 4)
    with pytest.raises(DmnError, match=r"5 boxes.*graphml"):
        draw_graph(generate_survey_model(5), tmp_path / "g.svg")
    assert not list(tmp_path.iterdir())
