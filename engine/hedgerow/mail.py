"""The text that a person sees in a message that is written in HTML."""

import re

from lxml import etree

from hedgerow.limits import MESSAGE_LENGTH_MAX

MARKUP_LENGTH_MAX = 1_000_000  # characters that are parsed; styles and pictures take up most

_TAG = re.compile(
    r"</(?:a|b|blockquote|body|div|em|font|h[1-6]|html|i|li|p|pre|span|strong|style|table|td|u)>"
    r"|<br ?/?>",
    re.IGNORECASE | re.ASCII,
)
_SPACES = re.compile("[ \t\r\xa0]+")
_HIDDEN = re.compile(r"display *: *none", re.IGNORECASE | re.ASCII)
_UNSEEN = {"script", "style", "template", "title", "xml"}
_INLINE = {
    *("a", "abbr", "b", "big", "code", "em", "font", "i", "mark", "s", "small", "span"),
    *("strike", "strong", "sub", "sup", "tt", "u", "wbr"),
}


def cut_notice(feature: str) -> str:
    return (
        f"a text in feature {feature!r} was cut: only the first {MESSAGE_LENGTH_MAX:,} characters"
        " are read (message_length_max)"
    )


def is_html(text: str) -> bool:
    """Plain text may have angle brackets, and Markdown may show markup as code."""
    return bool(_TAG.search(text)) and "```" not in text


def visible_text(html: str) -> str:
    """A line for each block. Quoted lines begin with `>`, as they do in plain mail."""
    parser = etree.HTMLParser(target=_Lines(), encoding="utf-8", huge_tree=True)  # type: ignore[arg-type]
    parser.feed(html[:MARKUP_LENGTH_MAX].encode(errors="replace"))
    return str(parser.close())


class _Lines:
    """Takes a parser's events. No tree is built, so deep nesting costs nothing."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._pieces: list[str] = []
        self._open = [(False, False)]  # for each open element, whether it is hidden, and quoted

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in _INLINE:
            self._end_line()
        hidden, quoted = self._open[-1]
        hidden |= tag in _UNSEEN or bool(_HIDDEN.search(attributes.get("style", "")))
        self._open.append((hidden, quoted or tag == "blockquote"))

    def end(self, tag: str) -> None:
        if tag not in _INLINE:
            self._end_line()
        if len(self._open) > 1:
            self._open.pop()

    def data(self, text: str) -> None:
        if not self._open[-1][0]:
            self._pieces.append(text)

    def close(self) -> str:
        self._end_line()
        return "\n".join(self._lines)

    def _end_line(self) -> None:
        mark = "> " * self._open[-1][1]
        lines = _SPACES.sub(" ", "".join(self._pieces)).split("\n")
        self._lines += [mark + line.strip(" ") for line in lines if line.strip(" ")]
        self._pieces.clear()
