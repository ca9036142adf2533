"""Results as tables, JSON, pictures and reports."""
