"""Model and graph files."""
