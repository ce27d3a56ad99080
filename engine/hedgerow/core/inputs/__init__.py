"""From users' values to codes."""
