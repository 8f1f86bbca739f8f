"""Find templates without parsing them, and replace those that stand for words."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from transforms.wikitext import spans
from transforms.wikitext.infobox import choose_infoboxes
from transforms.wikitext.prose_templates import MAX_BYTES, PAGE_NAME, render
from transforms.wikitext.spans import (
    BANG,
    BAR,
    CLOSE_BRACE,
    COLON,
    DASH,
    DISAMBIGUATION,
    EQUALS,
    NEWLINE,
    OPEN_BRACE,
    PAGE_END,
    SPACE,
    character_before,
    end_of_line,
    ends_line,
    skip_blanks,
)
from transforms.wikitext.wikis import Kind, WikiRules, template_name
from xel_model.arrays import Array
from xel_model.compiled import compiled, helper

_LONGEST_NAME_BYTES = 160
_BRACES = len("{{")
_BEFORE_A_SENTENCE = tuple(map(ord, "\n.!?。！？।؟}|=*#:;>"))


@dataclass(frozen=True)
class Expansion:
    text: Array  # with no template left
    aside_starts: Array  # the inside of each dropped template, in the text as it was
    aside_ends: Array
    infoboxes: pa.Array  # for each page
    dropped: Counter[str]  # the names of templates dropped from the middle of a sentence


@helper
def _end_of_name(text: Array, at: int) -> int:
    first = at
    while text[at] == SPACE or text[at] == NEWLINE:
        at += 1
    while not (ends_line(text[at]) or text[at] in (BAR, COLON, OPEN_BRACE, CLOSE_BRACE)):
        at += 1
    return at if at - first <= _LONGEST_NAME_BYTES else first


@helper
def _end_of_unclosed(text: Array, start: int, name_end: int) -> int:
    """Past the name and the parameters, if they stand on lines of their own."""
    if text[name_end] != NEWLINE:
        return start + _BRACES
    at = name_end
    while text[at] == NEWLINE and text[skip_blanks(text, at + 1)] in (BAR, BANG):
        at = end_of_line(text, at + 1)
    return at


@compiled
def _find_templates(text: Array, places: Array) -> tuple[Array, Array, Array, Array]:
    """Templates at every depth, and stray braces: start, end, the name's end, and the number of named fields.

    That number is -1 below the page's first heading.
    """
    starts, ends, name_ends = np.empty_like(places), np.empty_like(places), np.empty_like(places)
    fields, opened = np.empty_like(places), np.empty_like(places)
    count = depth = done = 0
    past_heading = False
    for at in places:
        byte = text[at]
        if byte == EQUALS:
            if text[at - 1] == NEWLINE and not depth:
                past_heading = True
            elif depth and not past_heading:
                fields[opened[depth - 1]] += 1
        elif byte == PAGE_END:
            for level in range(depth):
                row = opened[level]
                if not level or starts[row] >= done:
                    done = ends[row] = _end_of_unclosed(text, starts[row], name_ends[row])
                name_ends[row] = starts[row] + _BRACES
            depth, past_heading = 0, False
        elif at >= done and text[at + 1] == byte:
            if byte == OPEN_BRACE and text[at - 1] == DASH and text[at + _BRACES] == OPEN_BRACE:
                continue  # the first brace opens a script conversion
            done = at + _BRACES
            if byte == CLOSE_BRACE and depth:
                depth -= 1
                ends[opened[depth]] = done
                continue
            starts[count], ends[count], name_ends[count], fields[count] = at, done, done, -1 if past_heading else 0
            if byte == OPEN_BRACE:
                name_ends[count], opened[depth] = _end_of_name(text, done), count
                depth += 1
            count += 1
    return starts[:count], ends[:count], name_ends[:count], fields[:count]


@compiled
def _in_mid_sentence(text: Array, starts: Array, ends: Array) -> Array:
    found = np.empty_like(starts)
    for index in range(len(starts)):
        before, after = starts[index], skip_blanks(text, ends[index])
        while text[before - 1] == SPACE:
            before -= 1
        is_begun = character_before(text, before)[0] not in _BEFORE_A_SENTENCE
        found[index] = is_begun and not ends_line(text[after]) and text[after] != BAR
    return found


def _read_names(
    text: Array, starts: Array, ends: Array, name_ends: Array, rules: WikiRules
) -> tuple[list[str], Array, Array]:
    """The distinct names, which of them each template has, and each template's Kind."""
    names, which = spans.distinct(spans.cut(text, starts + _BRACES, name_ends), template_name)
    kinds = np.array(list(map(rules.kind_of, names)), np.int8)[which]
    return names, which, np.where(ends - starts > MAX_BYTES, Kind.DROPPED, kinds)


def _render(text: Array, starts: Array, ends: Array, rules: WikiRules) -> list[str]:
    return [render(template, rules) for template in spans.cut(text, starts, ends).view(pa.binary()).to_pylist()]


def expand_templates(text: Array, titles: list[str], rules: WikiRules) -> Expansion:
    places = spans.positions(text, b"{}=\0")
    starts, ends, name_ends, fields = _find_templates(text, places)
    chosen, ends = spans.outermost(starts, ends)
    starts, pages = starts[chosen], np.searchsorted(places[text[places] == PAGE_END], starts[chosen])
    names, which, kinds = _read_names(text, starts, ends, name_ends[chosen], rules)

    is_kept, is_dropped = kinds >= Kind.PROSE, kinds == Kind.DROPPED
    shown = zip(_render(text, starts[is_kept], ends[is_kept], rules), pages[is_kept].tolist(), strict=True)
    fillings = ["", chr(DISAMBIGUATION), *(words.replace(PAGE_NAME, titles[page]) for words, page in shown)]
    choices = np.where(is_kept, np.cumsum(is_kept) + 1, kinds == Kind.DISAMBIGUATION)

    holes = np.bincount(which[is_dropped & (_in_mid_sentence(text, starts, ends) > 0)])
    dropped: Counter[str] = Counter()
    for name in np.flatnonzero(holes).tolist():
        dropped[names[name]] += int(holes[name])
    del dropped[""]
    opening = fields[chosen] >= 0
    return Expansion(
        spans.replace(text, starts, ends, fillings, choices),
        starts[is_dropped] + _BRACES,
        ends[is_dropped],
        choose_infoboxes(names, which[opening], fields[chosen][opening], pages[opening], len(titles)),
        dropped,
    )


def expand_link_templates(text: Array, rules: WikiRules) -> Array:
    """Replace only the templates that make a link, at any depth. For text whose links alone are read."""
    starts, ends, name_ends, _ = _find_templates(text, spans.positions(text, b"{}\0"))
    innermost = ends <= np.append(starts, len(text))[1:]
    starts, ends = starts[innermost], ends[innermost]
    makes_link = _read_names(text, starts, ends, name_ends[innermost], rules)[2] == Kind.LINK
    starts, ends = starts[makes_link], ends[makes_link]
    return spans.replace(text, starts, ends, _render(text, starts, ends, rules), np.arange(len(starts)))
