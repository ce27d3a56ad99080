"""People's files, read into batches in bounded memory, and answers written back out.

`source` turns any format into tables of text, `kinds` says what each column holds, and `packer`
makes a batch of each table. `reader` does all that for a file, and `messages` for a stream.
"""
