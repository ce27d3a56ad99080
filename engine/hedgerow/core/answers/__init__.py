"""Answers, their marks and reasons, and the record of how they turned out."""
