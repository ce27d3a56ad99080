"""A whole model: its state, how it learns and is updated, and its views."""
