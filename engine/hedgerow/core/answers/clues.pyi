from hedgerow.core import Frozen, Rows

def weigh_clues(
    model: Frozen, rows: Rows, row: int, best: int, likely: list[tuple[int, str | None]]
) -> dict[tuple[int, str | None], float]: ...
