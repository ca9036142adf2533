"""`draw` and `report`, as the interpreter calls them."""

from pathlib import Path
from typing import Any, cast

from dmnlang.errors import DmnError
from dmnlang.language.runtime.context import PictureKind
from dmnlang.language.runtime.workspace import Workspace
lazy from dmnlang.files import get_format_suffix, read_bytes
lazy from dmnlang.render import image_export
lazy from dmnlang.render.report import write_report
lazy from dmnlang.stats.contrast import Contrast


def draw_picture(picture: PictureKind, path: Path, workspace: Workspace, **options: Any) -> bytes | None:
    """Write the picture, and return it for a report or a notebook if a browser can show it inline."""
    if picture == "frontier":
        image_export.draw_frontier(workspace.frontier or (), path)
    elif picture == "cliques":
        image_export.draw_cliques(workspace.require_model(), path)
    elif picture == "classes":
        image_export.draw_classes(workspace.require_model(), path)
    elif picture == "contrast":
        image_export.draw_contrast(_find_last_contrast(workspace), path)
    else:
        image_export.draw_graph(workspace.require_model(), path, _get_frequencies(workspace), **options)
    return read_bytes(path) if get_format_suffix(path) in (".svg", ".png") else None


def save_report(path: Path, workspace: Workspace, **options: Any) -> None:
    write_report(workspace.results, path, workspace.model, _get_frequencies(workspace), **options)


def _find_last_contrast(workspace: Workspace) -> Contrast:
    for result in reversed(workspace.results):
        if result.subject.fingerprint != workspace.results[-1].subject.fingerprint:
            continue
        if result.name == "contrast":
            return cast(Contrast, result.outcome)
    raise DmnError("there is no contrast of these cases to draw", "run one first: contrast Y=yes by A", "contrast")


def _get_frequencies(workspace: Workspace) -> dict[tuple[str, str], float] | None:
    """Return the last bootstrap's link frequencies, unless the model has variables that its resamples lacked."""
    if workspace.bootstrap and set(workspace.require_model().names) <= set(workspace.require_data().names):
        return workspace.bootstrap.frequencies
    return None
