"""Reads users' files into batches in bounded memory, and writes answers back out.

`source` turns any format into tables of text. `notation` works out how a column writes its numbers
or times, `kinds` says what it holds, and `packer` makes a batch of each table. `reader` does all
that for a file, and `messages` for a stream.
"""
