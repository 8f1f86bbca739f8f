"""Comments, and the tags whose content is not wikitext prose."""

import numpy as np

from transforms.wikitext import spans
from transforms.wikitext.spans import BANG, DASH, GREATER, LAST_MARK, LESS, PAGE_END, SEPARATOR, SLASH, SPACE, is_letter
from xel_model.arrays import Array
from xel_model.compiled import compiled, helper

NO_TAG = 0
_CODED_CHARACTERS = 12  # of five bits each
_DIGIT_0, _DIGIT_9 = b"09"
_ESCAPES = {ord(character): f"&#{ord(character)};" for character in "[]{}|<>'=*#:_"}


@helper
def read_tag(text: Array, at: int) -> tuple[int, bool, int]:
    """For the "<" here: a number for the tag's name or NO_TAG, whether it is a closing tag, and its end."""
    closes = text[at + 1] == SLASH
    at += 2 if closes else 1
    code, last_coded = NO_TAG, at + _CODED_CHARACTERS
    while is_letter(text[at]) or (code and _DIGIT_0 <= text[at] <= _DIGIT_9):
        if at < last_coded:
            code = code << 5 | text[at] & 0x1F
        at += 1
    if text[at] > SPACE and text[at] != SLASH and text[at] != GREATER:
        return NO_TAG, closes, at
    while text[at] != GREATER:
        if text[at] == LESS or text[at] <= LAST_MARK:
            return NO_TAG, closes, at
        at += 1
    return code, closes, at + 1


def tag_code(name: str) -> int:
    return read_tag(f"<{name}>".encode(), 0)[0]  # type: ignore[arg-type]


def tag_codes(names: str) -> Array:
    return np.array(list(map(tag_code, names.split())))


@helper
def is_among(code: int, codes: Array) -> bool:
    for index in range(len(codes)):  # noqa: SIM110
        if codes[index] == code:
            return True
    return False


_NOWIKI = tag_code("nowiki")
_OPAQUE = tag_codes(
    "ref references nowiki math chem ce pre syntaxhighlight source score timeline graph hiero imagemap "
    "mapframe maplink templatedata includeonly inputbox categorytree indicator"
)


@helper
def _opens_comment(text: Array, at: int) -> bool:
    return text[at] == LESS and text[at + 1] == BANG and text[at + 2] == DASH and text[at + 3] == DASH


@helper
def _end_of_comment(text: Array, body: int) -> int:
    at = body
    while text[at] != PAGE_END and not _opens_comment(text, at):
        if text[at] == DASH and text[at + 1] == DASH and text[at + 2] == GREATER:
            return at + len("-->")
        at += 1
    return body


@compiled
def _find_opaque(text: Array, places: Array) -> tuple[Array, Array, Array]:
    """A body stops at the next opening of its own kind, so an unclosed one costs neither text nor time."""
    starts, ends, codes = np.empty_like(places), np.empty_like(places), np.empty_like(places)
    count = end = 0
    for index in range(len(places)):
        at = places[index]
        if at < end or text[at] == PAGE_END:
            continue
        if _opens_comment(text, at):
            code, end = NO_TAG, _end_of_comment(text, at + len("<!--"))
        else:
            code, closes, tag_end = read_tag(text, at)
            if closes or not is_among(code, _OPAQUE):
                continue
            end, later = tag_end, index + 1
            while text[tag_end - 2] != SLASH and text[places[later]] != PAGE_END:
                other, closes, other_end = read_tag(text, places[later])
                if other == code:
                    end = other_end if closes else end
                    break
                later += 1
        starts[count], ends[count], codes[count] = at, end, code
        count += 1
    return starts[:count], ends[:count], codes[:count]


def _inert(nowiki: str) -> str:
    return chr(SEPARATOR) + nowiki.partition(">")[2].rpartition("<")[0].translate(_ESCAPES)


def strip_opaque(text: Array) -> Array:
    """Drop comments, references, formulas and code, and make <nowiki> content inert."""
    starts, ends, codes = _find_opaque(text, spans.positions(text, b"<\0"))
    is_nowiki = codes == _NOWIKI
    fillings = ["", *map(_inert, spans.cut(text, starts[is_nowiki], ends[is_nowiki]).to_pylist())]
    return spans.replace(text, starts, ends, fillings, np.cumsum(is_nowiki) * is_nowiki)
