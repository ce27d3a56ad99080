"""Write the tutorial's made-up card payments into the current folder."""

import csv
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

COLUMNS = ["id", "paid_at", "card", "terminal", "amount", "outcome"]
START = datetime.fromisoformat("2026-03-02T00:00Z")
WEEKS = 8
PAYMENTS = 12_000
CARDS = 200
TERMINALS = 150
SKIMMED = (17, 42, 99)


def payments(rng: random.Random) -> Iterator[tuple[datetime, int, int, float, bool]]:
    """Fraud comes from skimmed terminals, from large sums for the card, and in small bursts."""
    usual = [rng.uniform(10, 150) for _ in range(CARDS)]
    for _ in range(PAYMENTS):
        paid_at = START + timedelta(seconds=rng.randrange(WEEKS * 7 * 86_400 - 3600))
        card, terminal, luck = rng.randrange(CARDS), rng.randrange(TERMINALS), rng.random()
        amount = usual[card] * rng.uniform(0.5, 1.5) * (6 if luck < 0.01 else 1)
        yield paid_at, card, terminal, amount, luck < 0.01 or (terminal in SKIMMED and luck < 0.7)
        for _ in range(5 if luck > 0.998 else 0):
            paid_at += timedelta(seconds=rng.randrange(30, 600))
            yield paid_at, card, rng.randrange(TERMINALS), rng.uniform(1, 20), True


def as_row(
    number: int, paid_at: datetime, card: int, terminal: int, amount: float, fraud: bool
) -> dict[str, str]:
    ids = f"P-{number}", paid_at.isoformat(), f"card-{card}", f"till-{terminal}"
    return dict(zip(COLUMNS, (*ids, f"{amount:.2f}", "fraud" if fraud else "genuine"), strict=True))


def save(name: str, columns: list[str], rows: list[dict[str, str]]) -> None:
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    print(f"{name}: {len(rows):,} rows of {', '.join(columns)}")


if __name__ == "__main__":
    made = sorted(payments(random.Random(1)))
    rows = [as_row(number, *one) for number, one in enumerate(made, 1)]
    settled = sum(one[0] < START + timedelta(weeks=WEEKS - 1) for one in made)
    week = rows[settled:]
    save("settled.csv", COLUMNS, rows[:settled])
    save("week.csv", COLUMNS[:-1], week)
    save("confirmed.csv", ["id", "outcome"], [one for one in week if one["outcome"] == "fraud"])
