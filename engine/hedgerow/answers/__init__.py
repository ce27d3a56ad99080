"""From leaves to answers: scores, significance marks and answer sets."""
