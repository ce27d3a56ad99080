"""The copies of models in this server's memory, kept in step with their logs."""
