"""`make checked` runs this too, to show that its build does stop at a wild index."""

import subprocess
import sys

WILD = """
import numpy as np
from hedgerow.core import covered
covered(np.array([0, 201]), np.zeros((200, 2)), np.ones((1, 1)))
"""


def test_a_read_past_an_array_stops_the_process():
    done = subprocess.run([sys.executable, "-c", WILD], capture_output=True, text=True)
    assert "heap-buffer-overflow" in done.stderr
