"""Tables and galleries, which are not prose but hold good links."""

import numpy as np

from transforms.wikitext import spans
from transforms.wikitext.spans import (
    BANG,
    BAR,
    CLOSE_BRACE,
    COLON,
    EQUALS,
    LESS,
    OPEN_BRACE,
    PAGE_END,
    SPACE,
    TAB,
    end_of_line,
)
from transforms.wikitext.tags import is_among, read_tag, tag_codes
from xel_model.arrays import Array
from xel_model.compiled import compiled

_TAGS = tag_codes("table gallery")


@compiled
def _find_tables(text: Array, places: Array) -> tuple[Array, Array]:
    """Each row is a span too, so an unclosed table ends with its last row."""
    starts, ends, opened = np.empty_like(places), np.empty_like(places), np.empty_like(places)
    count = depth = 0
    is_implied = False  # the outermost table began with a row, as when a template opens it
    for at in places:
        opens = closes = False
        if text[at] == PAGE_END:
            depth = 0
            continue
        if text[at] == LESS:
            code, closes, end = read_tag(text, at)
            if not is_among(code, _TAGS):
                continue
            start, opens = at, not closes
        else:
            start = first = at + 1
            while text[first] == SPACE or text[first] == TAB or text[first] == COLON:
                first += 1
            if text[first] == OPEN_BRACE and text[first + 1] == BAR:
                opens, end = True, end_of_line(text, first)
            elif text[first] == BAR and text[first + 1] == CLOSE_BRACE:
                closes, end = True, first + len("|}")
            elif text[first] == BAR or (text[first] == BANG and text[start] != COLON):
                end = end_of_line(text, first)
            else:
                if text[start] == EQUALS and is_implied and depth == 1:  # a heading
                    depth = 0
                continue
        if closes and depth:
            depth -= 1
            ends[opened[depth]] = end
            continue
        if opens or not (closes or depth):
            is_implied = is_implied if depth else not opens
            opened[depth] = count
            depth += 1
        starts[count], ends[count] = start, end
        count += 1
    return starts[:count], ends[:count]


def find_tables(text: Array) -> tuple[Array, Array]:
    starts, ends = _find_tables(text, spans.positions(text, b"\n<\0"))
    chosen, ends = spans.outermost(starts, ends)
    return starts[chosen], ends
