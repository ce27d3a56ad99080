"""Whole models as versioned, checksummed msgpack."""
