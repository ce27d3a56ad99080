"""People's files, read into batches in bounded memory, and answers written back out.

`source` turns any format into tables of text, `kinds` says which columns hold numbers, and `reader`
packs the result for a model.
"""
