"""From cases to a model's structure."""
