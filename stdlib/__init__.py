"""Procedures written in the language."""
