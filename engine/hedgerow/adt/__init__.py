"""The ADT paper's own pipeline: exact concepts, and the concept tree over them."""
