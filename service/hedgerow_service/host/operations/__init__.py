"""What callers do with a model, one file for each job."""
