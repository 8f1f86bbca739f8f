"""Close the gaps that dropped markup leaves: runs of spaces, blank lines and hollow brackets."""

import numpy as np

from transforms.wikitext.spans import (
    DISAMBIGUATION,
    LAST_MARK,
    LINK_END,
    LINK_START,
    NEWLINE,
    PAGE_END,
    SPACE,
    TAB,
    character_at,
    character_before,
    copy_bytes,
    ends_line,
)
from xel_model.arrays import Array
from xel_model.compiled import compiled, helper

_OPENING, _CLOSING = tuple(map(ord, "(（")), tuple(map(ord, ")）"))
_FILLERS = tuple(map(ord, " ,;:、，；："))
_SPACES = tuple(map(ord, " \xa0\u3000"))
_COMMA, _FULL_STOP = b",."
# By a character's first two bytes, whether it is copied without a look: all but marks, spaces and brackets.
_IS_PLAIN = np.ones((256, 256), bool)
_IS_PLAIN[:SPACE] = False
for _code in _OPENING + _CLOSING + _SPACES:
    _IS_PLAIN[tuple(chr(_code).encode()[:2])] = False
_IS_PLAIN[SPACE] = _IS_PLAIN.all(axis=1)  # a single space between words
_IS_PLAIN[SPACE, [_COMMA, _FULL_STOP]] = False


@helper
def _skip_all(text: Array, at: int, codes: tuple[int, ...]) -> int:
    while True:
        code, length = character_at(text, at)
        if code not in codes:
            return at
        at += length


@helper
def _before_fillers(tidy: Array, line_start: int, size: int) -> int:
    while size > line_start:
        code, length = character_before(tidy, size)
        if code not in _FILLERS:
            break
        size -= length
    return size


@compiled
def tidy_spacing(text: Array) -> Array:
    """A dropped template leaves "Name ( ; born 1950, )", "Name ()" or "Name , who"."""
    tidy = np.empty(len(text), np.uint8)
    at = size = line_start = 0
    wants_space = has_text = has_lines = is_flagged = False
    while at < len(text):
        byte = text[at]
        following = at + 1
        if byte in (SPACE, TAB):
            wants_space = has_text
        elif ends_line(byte):
            if not has_text:  # of a blank line's marks, only a disambiguation template's matters
                size = line_start
                if is_flagged:
                    tidy[size] = DISAMBIGUATION
                    size += 1
            if byte == PAGE_END:
                tidy[size] = PAGE_END
                size += 1
            has_lines = byte == NEWLINE and (has_lines or has_text)
            line_start, wants_space, has_text, is_flagged = size, False, False, False
        elif byte <= LAST_MARK and byte != LINK_START and byte != LINK_END:
            tidy[size] = byte
            size += 1
            is_flagged = is_flagged or byte == DISAMBIGUATION
        else:
            code, length = character_at(text, at)
            following = end = at + length  # text[at:end] is copied, and the loop goes on at `following`
            if code in _OPENING:
                following = _skip_all(text, end, _FILLERS)
                code, length = character_at(text, following)
                if code in _CLOSING:
                    at = following + length
                    continue
            elif code in _CLOSING:
                size, wants_space = _before_fillers(tidy, line_start, size), False
            elif code in _SPACES:  # a wide one is kept, but for the edges of a line
                following = end = _skip_all(text, at, _SPACES)
                if not has_text or ends_line(text[end]):
                    at = end
                    continue
            elif wants_space and code in (_COMMA, _FULL_STOP) and (text[end] == SPACE or ends_line(text[end])):
                size, wants_space = _before_fillers(tidy, line_start, size), False
            if wants_space:
                tidy[size] = SPACE
                size += 1
            elif has_lines and not has_text:  # the line feed goes before the line's marks
                for moved in range(size, line_start, -1):
                    tidy[moved] = tidy[moved - 1]
                tidy[line_start] = NEWLINE
                size += 1
            wants_space, has_text = False, True
            if following == end:
                while end < len(text) - 1 and _IS_PLAIN[text[np.uintp(end)], text[np.uintp(end + 1)]]:
                    end += 1
                following = end
            size = copy_bytes(text, at, end, tidy, size)
        at = following
    return tidy[:size]
