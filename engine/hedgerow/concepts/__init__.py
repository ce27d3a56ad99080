"""Concepts: what the trees know, as complexes and rules that people read."""
