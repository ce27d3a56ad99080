"""Long, marked-up and quoted messages, in many scripts."""

import hashlib
import random
import string

import pytest

from hedgerow import HedgerowClassifier
from hedgerow.core.inputs.characters import Kind, describe
from hedgerow.mail import is_html, visible_text
from hedgerow.names import tidy

WORDS = {
    "billing": ["invoice", "refund", "charged", "payment", "receipt"],
    "shipping": ["parcel", "courier", "delivery", "tracking", "warehouse"],
    "tech": ["password", "login", "crash", "install", "browser"],
}
TEAMS = list(WORDS)
FILLER = ["please", "hello", "the", "my", "is", "with", "today", "help", "again", "was", "for", "i"]


def message(r, team, telling=2, filler=7):
    words = r.sample(WORDS[team], telling) + r.choices(FILLER, k=filler)
    r.shuffle(words)
    return " ".join(words)


def gibberish(r, count):
    return ["".join(r.choices(string.ascii_lowercase, k=r.randint(4, 9))) for _ in range(count)]


def taught(make, rows=400, **settings):
    r, model = random.Random(0), HedgerowClassifier(**settings)
    teams = r.choices(TEAMS, k=rows)
    model.learn_many([make(r, team) for team in teams], teams, ids=map(str, range(rows)))
    return model


def accuracy(model, make):
    r = random.Random(1)
    return sum(model.predict_one(make(r, team)) == team for team in TEAMS * 40) / 120


def short(r, team):
    return {"body": message(r, team)}


@pytest.fixture(scope="module")
def model():
    return taught(short, text=["body"])


def test_a_long_body_does_not_drown_the_subject():
    words = gibberish(random.Random(3), 3000)

    def make(r, team):
        return {"subject": message(r, team, 1, 4), "body": " ".join(r.choices(words, k=300))}

    assert accuracy(taught(make), make) > 0.9


def test_a_word_counts_once(model):
    assert model.predict_one({"body": "invoice refund " + "parcel " * 50}) == "billing"


@pytest.mark.parametrize(
    "thread",
    [
        "{new}\n\nOn Monday, Support wrote:\n> {old}\n> {old}\n>> {old}",
        "Am 3.1. um 10:02 schrieb Kim:\r\n> {old}\r\n\r\n{new}",
        "{new}\n\n-----Original Message-----\nFrom: Kim\nSent: Monday\nTo: us\n\n{old}",
        "<div>{new}</div><blockquote><p>{old}</p>{old}</blockquote>",
    ],
)
def test_quoted_lines_do_not_outvote_the_reply(model, thread):
    def make(r, team):
        old = " ".join(WORDS[r.choice(TEAMS)])
        return {"body": thread.format(new=message(r, team), old=old)}

    assert accuracy(model, make) > 0.95


@pytest.mark.parametrize("body", ["> parcel courier", "fyi\n> parcel courier"])
def test_a_quotation_is_read_when_the_reply_says_nothing(model, body):
    assert model.predict_one({"body": body}) == "shipping"


def test_markup_is_not_the_message(model):
    style = ".parcel { courier: delivery }\n" * 2000
    html = f"<html><style>{style}</style><p class=tracking>my <b>inv</b>oice&nbsp;refund</html>"
    plain = model.predict_proba_one({"body": "my invoice refund"})
    assert model.predict_proba_one({"body": html}) == plain


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("a<br>b &amp; c", "a\nb & c"),
        ("<td>a</td><td>b</td><!-- c --><script>d</script>", "a\nb"),
        ('<div style="display: none">a<p>b</p></div>c', "c"),
        ('<meta charset="latin-1"><p>é</p>', "é"),
        ("<div>" * 5000 + "deep</div>", "deep"),
        ("<p></p>", ""),
    ],
    ids=range(6),
)
def test_visible_text(html, text):
    assert is_html(html)
    assert visible_text(html) == text


@pytest.mark.parametrize("text", ["a < b > c", "Kim <kim@a.example>", "```\n<p>code</p>\n```"])
def test_angle_brackets_alone_are_not_markup(text):
    assert not is_html(text)


@pytest.mark.parametrize(
    ("learned", "asked"),
    [
        ("kırık", "KIRIK"),  # noqa: RUF001
        ("giriş", "GİRİŞ"),
        ("plăți", "PLĂŢI"),
        ("ödəniş", "ÖDƏNİŞ"),
        ("λογαριασμός", "ΛΟΓΑΡΙΑΣΜΟΣ"),
        ("straße", "STRASSE"),
        ("ანგარიში", "ანგარიში".upper()),
        ("invoice", "ＩＮＶＯＩＣＥ"),  # noqa: RUF001
        ("invoice", "in\N{SOFT HYPHEN}voice"),
        ("رقم", "رقم\N{ARABIC FULL STOP}"),
        ("հաշիվ", "հաշիվ\N{ARMENIAN FULL STOP}"),
        ("ክፍያ", "ክፍያ\N{ETHIOPIC FULL STOP}"),
    ],
)
def test_spellings_of_one_word(learned, asked):
    model = HedgerowClassifier(text=["body"])
    model.learn_many([{"body": learned}, {"body": "other"}] * 5, ["a", "b"] * 5)
    scores = [model.predict_proba_one({"body": word}) for word in (learned, asked, "zzzz")]
    assert scores[0] == scores[1] != scores[2]


def test_characters_are_read_alike_by_every_python():
    described = [describe(chr(code)) for code in range(0x20000)]
    assert all(folded for kind, folded in described if kind not in (Kind.SEPARATOR, Kind.INVISIBLE))
    spelled = "".join(f"{kind:d}{folded}" for kind, folded in described)
    assert hashlib.sha256(spelled.encode(errors="replace")).hexdigest()[:16] == "ea9f15f9475f4c85"


def test_accents_are_composed_by_one_version_of_unicode():
    assert tidy(" \U000105d2\u0307\u3000") == "\U000105c9"  # This letter came in version 16.


def test_telling_words_tell():
    def make(r, team):
        usual = {"billing": "i was", "shipping": "for", "tech": "at 9fceb02d0ae5"}[team]
        return {"body": f"{usual} {message(r, team)} {r.getrandbits(64):x}"}

    for concept in taught(make).concepts():
        assert set(concept.words) == set(WORDS[concept.name])


def test_precedents_are_the_most_alike_texts_and_outlast_a_snapshot():
    words, bodies = gibberish(random.Random(3), 3000), []

    def make(r, team):
        bodies.append(" ".join(r.choices(words, k=200)))
        return {"body": bodies[-1]}

    model = taught(make, window=300)
    restored = HedgerowClassifier.from_bytes(model.to_bytes())
    for row in range(130, 400, 30):
        asked = {"body": " ".join(bodies[row].split()[10:150])}
        precedents = model.classify_one(asked, explain=True).precedents
        assert precedents[0].id == str(row)
        assert precedents == restored.classify_one(asked, explain=True).precedents
