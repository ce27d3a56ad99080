"""Users' objects, in the forms in which they reach a model."""
