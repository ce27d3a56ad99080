"""The messages of `proto/hedgerow/v1`, written by `proto/generate.py`."""
