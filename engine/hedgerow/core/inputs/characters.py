"""What each character is to a reader of words, and how it is spelled once its case is folded.

The answers must not depend on the running Python, so they come from `unicodedata2`, which is
pinned to one version of Unicode.
"""

import contextlib
from enum import IntEnum

import unicodedata2 as unicode

FOLDED_MAX = 3  # characters that one may become


class Kind(IntEnum):
    SEPARATOR = 0
    SIGN = 1  # a word by itself, as a Chinese character or an emoji is
    LETTER = 2
    UNSPACED = 3  # a letter of a script that has no spaces between words
    INVISIBLE = 4  # it neither ends a word nor changes it


_SIGNS = "!?%\N{ARABIC QUESTION MARK}"
_UNSPACED_SCRIPTS = ("THAI ", "LAO ", "KHMER ", "MYANMAR ", "TAI ", "NEW TAI ")
# Turkish and Azerbaijani capitalise i and its dotless twin in their own way, and Romanian is
# typed with either a comma or a cedilla below.
_SAME_LETTERS = {
    "\N{LATIN SMALL LETTER DOTLESS I}": "i",
    "i\N{COMBINING DOT ABOVE}": "i",
    "\N{LATIN SMALL LETTER S WITH COMMA BELOW}": "\N{LATIN SMALL LETTER S WITH CEDILLA}",
    "\N{LATIN SMALL LETTER T WITH COMMA BELOW}": "\N{LATIN SMALL LETTER T WITH CEDILLA}",
}


def describe(character: str) -> tuple[Kind, str]:
    category, name = unicode.category(character), unicode.name(character, "")
    if name.startswith("VARIATION SELECTOR") or name == "COMBINING DOT ABOVE":
        return Kind.INVISIBLE, ""
    if category == "Cf" and name != "ZERO WIDTH SPACE":
        return Kind.INVISIBLE, ""
    folded = _folded(character)
    if category in ("Sc", "So", "Cn") or folded in _SIGNS:
        return Kind.SIGN, folded if len(folded) == 1 else character
    if category[0] not in "LMN" and category != "Cs":  # Half a character is still part of a word.
        return Kind.SEPARATOR, ""
    if unicode.east_asian_width(folded[0]) == "W" and "HANGUL" not in name:
        return Kind.SIGN, folded[0]
    return Kind.UNSPACED if name.startswith(_UNSPACED_SCRIPTS) else Kind.LETTER, folded


def _folded(character: str) -> str:
    folded: str = "".join(map(_without_case, unicode.normalize("NFKC", character)))
    if unicode.name(folded[0], "").startswith("GREEK"):  # Its capitals are written without accents.
        folded = _without_case(unicode.normalize("NFD", folded)[0])
    folded = _SAME_LETTERS.get(folded, folded)
    return folded if len(folded) <= FOLDED_MAX else character


def _without_case(character: str) -> str:
    """Unicode never changes a folding, so every Python agrees on those of its older characters."""
    if unicode.ucd_3_2_0.category(character) != "Cn":
        return character.casefold()
    name = unicode.name(character, "").replace("MTAVRULI CAPITAL ", "").replace("CAPITAL", "SMALL")
    if unicode.category(character) == "Lu":
        with contextlib.suppress(KeyError):
            small: str = unicode.lookup(name)
            return small if small == character else _without_case(small)
    return character


_PLAIN_SIGNS = (0x20A0, 0x2C00), (0x3040, 0xA000), (0xF900, 0xFB00), (0x1F000, 0x110000)
_PLAIN_SEPARATORS = (
    *((0x80, 0xC0), (0x2000, 0x2070), (0x3000, 0x3005), (0x3008, 0x3020)),
    *((0xFE00, 0xFE70), (0xFEFF, 0xFF10), (0xFF1A, 0xFF21)),
    *((code, code + 1) for code in (0x060C, 0x061B, 0x061F, 0x0964, 0x0F0B)),
)
_PLAIN_CASED = (0, 0x0180), (0x01A0, 0x01B0), (0x0386, 0x0560), (0x1E00, 0x2000)
_PLAIN_UNSPACED = (0x0E00, 0x10A0), (0x1780, 0x1800)


def describe_plainly(character: str) -> tuple[Kind, str]:
    """For `words=plain`. Stored models have weights for these very terms, so this cannot change."""

    def within(ranges: tuple[tuple[int, int], ...]) -> bool:
        return any(start <= ord(character) < end for start, end in ranges)

    if character in "!$%?¢£¤¥" or within(_PLAIN_SIGNS):
        return Kind.SIGN, character
    if within(_PLAIN_SEPARATORS) or (character.isascii() and not character.isalnum()):
        return Kind.SEPARATOR, ""
    kind = Kind.UNSPACED if within(_PLAIN_UNSPACED) else Kind.LETTER
    return kind, character.lower()[0] if within(_PLAIN_CASED) else character
