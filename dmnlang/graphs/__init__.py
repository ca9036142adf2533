"""Chordal graphs, junction forests and treewidth."""
