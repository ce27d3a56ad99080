"""Write the tutorial's made-up support tickets into the current folder."""

import csv
from pathlib import Path

from hedgerow_service.cli.tickets import Ticket, tickets

COLUMNS = ["id", "message", "channel", "amount", "account_days", "team"]


def save(name: str, columns: list[str], rows: list[Ticket]) -> None:
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    print(f"{name}: {len(rows):,} rows of {', '.join(columns)}")


if __name__ == "__main__":
    rows = list(tickets(5200))
    save("history.csv", COLUMNS, rows[:5000])
    save("today.csv", COLUMNS[:-1], rows[5000:])
    save("closed.csv", ["id", "team"], rows[5000:])
