"""Write the tutorial's made-up support tickets into the current folder."""

import csv
import random
from pathlib import Path

COLUMNS = ["id", "topic", "channel", "amount", "account_days", "team"]
TOPICS = ["payment", "refund", "login", "bug", "delivery"]
TEAMS = ["billing", "fraud", "shipping", "tech"]
MISROUTED_SHARE = 0.02


def team(topic: str, amount: float | None, account_days: int, dice: random.Random) -> str:
    if dice.random() < MISROUTED_SHARE:
        return dice.choice(TEAMS)
    if amount is None:
        return "tech"
    if amount > 500 and account_days < 90:
        return "fraud"
    if topic == "delivery" or (topic == "refund" and amount < 50 and dice.random() < 0.5):
        return "shipping"
    return "billing"


def ticket(number: int, dice: random.Random) -> dict[str, object]:
    topic = dice.choice(TOPICS)
    amount = None if topic in ("login", "bug") else round(dice.expovariate(1 / 350), 2)
    days = int(dice.expovariate(1 / 250))
    channel = dice.choice(["email", "chat", "phone"])
    values = f"T-{number}", topic, channel, amount, days, team(topic, amount, days, dice)
    return dict(zip(COLUMNS, values, strict=True))


def save(name: str, columns: list[str], tickets: list[dict[str, object]]) -> None:
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(tickets)
    print(f"{name}: {len(tickets):,} rows of {', '.join(columns)}")


if __name__ == "__main__":
    dice = random.Random(1)
    tickets = [ticket(number, dice) for number in range(1, 5201)]
    save("history.csv", COLUMNS, tickets[:5000])
    save("today.csv", COLUMNS[:-1], tickets[5000:])
    save("closed.csv", ["id", "team"], tickets[5000:])
