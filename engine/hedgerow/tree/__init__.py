"""The class-versus-rest trees: routing, growing and local repair."""
