"""The variables on which a change of links can be scored."""

from collections.abc import Iterable

from dmnlang.graphs.chordal import Graph, Link


def find_crux(graph: Graph, links: Iterable[Link]) -> set[int]:
    """Return the endpoints of `links` with the common neighbors of each, in the chordal `graph` that contains them.

    These are the members of the cliques that contain one of the links. The parameters and the entropy that the
    links add are the same on the subgraph of the crux as on the entire graph (Xiang and Lee 2006, theorem 19).

    >>> from dmnlang.graphs.chordal import build_graph
    >>> find_crux(build_graph(4, [(0, 1, 2), (2, 3)]), [(0, 1)])
    {0, 1, 2}
    """
    members: set[int] = set()
    for x, y in links:
        members.update((x, y), graph[x] & graph[y])
    return members
