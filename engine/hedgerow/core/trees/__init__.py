"""The papers' learner: a tree for each class, and its repair."""
