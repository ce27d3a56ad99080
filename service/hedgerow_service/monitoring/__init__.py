"""How models are doing: metrics, stability, and the web page."""
