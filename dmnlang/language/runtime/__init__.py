"""The workspace, the evaluation of expressions and arguments, and the types that handlers use."""
