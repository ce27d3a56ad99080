"""Write the tutorial's made-up card payments into the current folder."""

import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

COLUMNS = ["id", "paid_at", "terminal", "amount", "outcome"]
START = datetime.fromisoformat("2026-03-02T00:00Z")
TERMINALS = 150
SKIMMED = (17, 42, 99)


def payment(number: int, rng: random.Random) -> dict[str, object]:
    paid_at = START + timedelta(minutes=10 * number)
    terminal, amount = rng.randrange(TERMINALS), round(rng.expovariate(1 / 80), 2)
    risky = terminal in SKIMMED or (paid_at.hour < 5 and amount > 200)
    outcome = "fraud" if rng.random() < (0.7 if risky else 0.002) else "genuine"
    values = f"P-{number}", paid_at.isoformat(), f"till-{terminal}", amount, outcome
    return dict(zip(COLUMNS, values, strict=True))


def save(name: str, columns: list[str], rows: list[dict[str, object]]) -> None:
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    print(f"{name}: {len(rows):,} rows of {', '.join(columns)}")


if __name__ == "__main__":
    rng = random.Random(1)
    payments = [payment(number, rng) for number in range(1, 5001)]
    week = payments[4000:]
    save("settled.csv", COLUMNS, payments[:4000])
    save("week.csv", COLUMNS[:-1], week)
    save("confirmed.csv", ["id", "outcome"], [one for one in week if one["outcome"] == "fraud"])
