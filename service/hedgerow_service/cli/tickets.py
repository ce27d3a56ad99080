"""Made-up support tickets, for the demo and the tutorial. The same seed gives the same tickets."""

import random
import re
from collections.abc import Iterator
from typing import TypedDict

TEAMS = ("billing", "fraud", "shipping", "tech")

_MISROUTED_SHARE = 0.02
_VAGUE_SHARE = 0.06
_TYPO_SHARE = 0.15

# Each {a|b} stands for one of its choices.
_COMPLAINTS = {
    "payment": (
        "{I was|we were|my card was} {charged|billed} {twice|too much|the wrong price}"
        " for {my order|the subscription|one item}",
        "{the|my|last month's} invoice {is wrong|shows the wrong tax|has an extra fee}",
        "my {payment|card|transfer} {was declined|did not go through} at the checkout",
        "{could you send|I need|where is} {a receipt|an invoice} for {my order|this payment}",
    ),
    "refund": (
        "{I want|I am still waiting for|please send} {a refund|my money back}"
        " for {my order|the item I returned|the subscription}",
        "I {cancelled|returned} {my order|it|the parcel} {last week|days ago} and have no refund",
    ),
    "dispute": (
        "{someone|a stranger|somebody else} {used|has been using|paid with} my {card|account}",
        "{there is|I see|I found} a {payment|charge|purchase} that I"
        " {never made|do not recognise|did not authorise}",
        "my {card|wallet|password} was stolen {yesterday|on the train|last week}",
        "{I think|it looks like} my account {was hacked|has been taken over}",
    ),
    "login": (
        "I {cannot|am unable to|still can't} {log in|sign in} {to my account|on my phone|today}",
        "the {password reset|verification|sign-in} {link|code|email}"
        " {never arrived|has expired|does not work}",
    ),
    "bug": (
        "the {app|website|page} {crashes|freezes|shows an error} when I"
        " {open my orders|search|add a card|upload a photo}",
        "{since the update|on my tablet|in my browser} the {screen|basket|menu}"
        " {is blank|will not load|is very slow}",
    ),
    "delivery": (
        "my {parcel|order|package} {never arrived|is a week late|went to the wrong address}",
        "the {courier|driver} {left the box in the rain|did not ring|lost my parcel}",
        "{the tracking|my tracking number} {has not moved for days|says delivered but it is not}",
        "the {box|parcel|item} arrived {damaged|open|broken|empty}",
    ),
}
_VAGUE = (
    "{something is wrong with|there is a problem with|I have a question about}"
    " my {order|account|purchase}",
    "{nobody answered|I wrote about this|I called you} {yesterday|last week|twice}",
)
_GREETING = "{||Hello. |Hi there. |Good morning. |Sorry to bother you. |This is urgent. }"
_CLOSING = "{|| Please help.| Thanks.| What should I do?| Can you look into it?| I am not happy.}"
_CHOICES = re.compile(r"\{(.*?)\}")


class Ticket(TypedDict):
    id: str
    topic: str  # A real help desk would not know this of a new ticket.
    message: str
    channel: str
    amount: float | None
    account_days: int
    team: str


def tickets(count: int, seed: int = 1) -> Iterator[Ticket]:
    rng = random.Random(seed)
    for number in range(1, count + 1):
        topic = rng.choice(list(_COMPLAINTS))
        amount = None if topic in ("login", "bug") else round(rng.expovariate(1 / 350), 2)
        account_days = int(rng.expovariate(1 / 250))
        yield Ticket(
            id=f"T-{number}",
            topic=topic,
            message=_message(topic, rng),
            channel=rng.choice(["email", "chat", "phone"]),
            amount=amount,
            account_days=account_days,
            team=_team(topic, amount, account_days, rng),
        )


def _team(topic: str, amount: float | None, account_days: int, rng: random.Random) -> str:
    if rng.random() < _MISROUTED_SHARE:
        return rng.choice(TEAMS)
    if amount is None:
        return "tech"
    if topic == "dispute" or (amount > 500 and account_days < 90):
        return "fraud"
    return "shipping" if topic == "delivery" else "billing"


def _message(topic: str, rng: random.Random) -> str:
    def filled(pattern: str) -> str:
        return _CHOICES.sub(lambda choices: rng.choice(choices[1].split("|")), pattern)

    text = filled(rng.choice(_VAGUE if rng.random() < _VAGUE_SHARE else _COMPLAINTS[topic]))
    if rng.random() < _TYPO_SHARE:
        lost = rng.randrange(len(text))
        text = text[:lost] + text[lost + 1 :]
    return f"{filled(_GREETING)}{text[0].upper()}{text[1:]}.{filled(_CLOSING)}"
