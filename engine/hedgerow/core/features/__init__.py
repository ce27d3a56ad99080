"""Features that a model derives for itself. `table.py` lists them."""
