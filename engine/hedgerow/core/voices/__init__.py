"""The advisers that join the trees in the score. `table.py` lists them."""
