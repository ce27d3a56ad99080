"""What any part of the core needs: tables, sets of bits, and arithmetic."""
