"""The syntax of the language."""
