"""Drawing to a file, whose suffix selects the format."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

lazy from matplotlib.figure import Figure

from dmnlang.errors import DmnError
from dmnlang.files import StrPath, get_format_suffix, open_atomic_writer
from dmnlang.model.model import Model
from dmnlang.render.edges import Frequencies, measure_edges, select_subgraph
from dmnlang.render.graph_files import encode_dot, encode_graphml
lazy from dmnlang.learning.analysis.frontier import FrontierRow
lazy from dmnlang.model.class_profiles import describe_classes
lazy from dmnlang.render.canvas import encode_image
lazy from dmnlang.render.charts import build_classes_figure, build_contrast_figure, build_frontier_figure
lazy from dmnlang.render.figures import build_cliques_figure, build_graph_figure
lazy from dmnlang.stats.contrast import Contrast

_IMAGE_SUFFIXES = (".svg", ".png", ".pdf")
_GRAPH_ENCODERS = frozendict({".dot": encode_dot, ".graphml": encode_graphml})


def draw_graph(
    model: Model,
    path: StrPath,
    frequencies: Frequencies | None = None,
    *,
    focus: str | None = None,
    depth: int | None = None,
) -> None:
    """Write the model's graph to an .svg, .png, .pdf, .dot or .graphml file.

    In a picture, a link's width shows its strength and its color its sign. `frequencies`, from a bootstrap, label
    the links. With `focus`, only the variables within `depth` links of that one are drawn; by default, 1.
    """
    suffix = _check_suffix(path, (*_IMAGE_SUFFIXES, *_GRAPH_ENCODERS))
    subgraph = select_subgraph(model, frequencies, focus, depth)
    if suffix in _GRAPH_ENCODERS:
        _write_file(path, _GRAPH_ENCODERS[suffix](subgraph))
    else:
        _write_image(path, partial(build_graph_figure, measure_edges(subgraph)))


def draw_cliques(model: Model, path: StrPath) -> None:
    """Write the model's junction forest to an .svg, .png or .pdf file."""
    _write_image(path, partial(build_cliques_figure, model))


def draw_classes(model: Model, path: StrPath) -> None:
    """Write the profiles of the model's latent classes to an .svg, .png or .pdf file."""
    _write_image(path, partial(build_classes_figure, describe_classes(model)))


def draw_contrast(contrast: Contrast, path: StrPath) -> None:
    """Write the shares of a contrast, with their confidence intervals, to an .svg, .png or .pdf file."""
    _write_image(path, partial(build_contrast_figure, contrast))


def draw_frontier(rows: Iterable[FrontierRow], path: StrPath) -> None:
    """Write fit and cost against treewidth, as `frontier` returns them, to an .svg, .png or .pdf file."""
    _write_image(path, partial(build_frontier_figure, tuple(rows)))


def _check_suffix(path: StrPath, choices: Sequence[str]) -> str:
    if get_format_suffix(path) not in choices:
        hint = f"end the name with {', '.join(choices[:-1])} or {choices[-1]}"
        raise DmnError(f"cannot draw this picture to '{path}'", hint, str(path))
    return get_format_suffix(path)


def _write_image(path: StrPath, build_figure: Callable[[], Figure]) -> None:
    suffix = _check_suffix(path, _IMAGE_SUFFIXES)
    _write_file(path, encode_image(build_figure(), suffix))


def _write_file(path: StrPath, content: bytes) -> None:
    with open_atomic_writer(path) as file:
        file.write(content)
