"""Take a page's text out of its XML, four times as fast as an XML parser passes over it."""

import numpy as np

from transforms.wikitext import spans
from transforms.wikitext.spans import GREATER, LESS, NEWLINE, SPACE, TAB
from xel_model.arrays import Array
from xel_model.compiled import compiled, helper, is_loaded

_SHORTEST_BYTES = 2000  # of a page; on a shorter one the call costs what it saves
_AMPERSAND, _QUOTE = b'&"'
_LT, _GT, _AMP, _QUOT = (tuple(entity) for entity in (b"&lt;", b"&gt;", b"&amp;", b"&quot;"))
_IS_LITERAL = np.arange(256) >= SPACE
_IS_LITERAL[[TAB, NEWLINE]], _IS_LITERAL[[LESS, _AMPERSAND]] = True, False


@helper
def _stands_at(xml: Array, at: int, entity: tuple[int, ...]) -> bool:
    for byte in entity:
        if xml[at] != byte:
            return False
        at += 1
    return True


@compiled
def _unescape(xml: Array, start: int, text: Array) -> tuple[int, int]:
    """Fill `text` up to the first byte that is not MediaWiki's usual escaping. Gives its place, and the size."""
    at, size = start, 0
    while True:
        byte, length = xml[np.uintp(at)], 1
        if not _IS_LITERAL[byte]:
            if _stands_at(xml, at, _LT):
                byte, length = LESS, len(_LT)
            elif _stands_at(xml, at, _GT):
                byte, length = GREATER, len(_GT)
            elif _stands_at(xml, at, _QUOT):
                byte, length = _QUOTE, len(_QUOT)
            elif _stands_at(xml, at, _AMP):
                length = len(_AMP)
            else:
                return at, size
        text[np.uintp(size)] = byte
        at, size = at + length, size + 1


def take_text(element: bytes) -> tuple[bytes, bytes]:
    """The page's XML without the content of its first <text>, and that content. Raises ValueError if not UTF-8.

    Anything unusual stays in the XML, for the parser to read or refuse.
    """
    if len(element) < _SHORTEST_BYTES or not is_loaded() or not element.endswith(b"</page>"):
        return element, b""
    start = element.find(b">", element.find(b"<text")) + 1
    if not 0 < start < len(element):
        return element, b""
    text = np.empty(len(element), np.uint8)
    end, size = _unescape(spans.as_text(element), start, text)
    if not element.startswith(b"</text>", end):
        return element, b""
    str(text.data[:size], "utf-8")
    return element[:start] + element[end:], text[:size].tobytes()
