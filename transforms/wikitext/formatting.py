"""Markup that only styles text: headings, lists, quotes, HTML, external links and entities."""

import numpy as np

from transforms.wikitext import spans
from transforms.wikitext.spacing import tidy_spacing
from transforms.wikitext.spans import (
    BOLD,
    CLOSE_BRACKET,
    COLON,
    DASH,
    EQUALS,
    FIRST_NON_ASCII,
    LESS,
    NEWLINE,
    NOT_PARAGRAPH,
    OPEN_BRACKET,
    SLASH,
    SPACE,
    TAB,
    ends_line,
    is_letter,
    skip_blanks,
)
from transforms.wikitext.tags import is_among, read_tag, tag_code, tag_codes
from xel_model.arrays import Array
from xel_model.compiled import compiled, helper
from xel_model.text.titles import decode_entities

_FILLINGS = ("", " ", "'", chr(BOLD), "'" + chr(BOLD), chr(NOT_PARAGRAPH))
_NOTHING, _A_SPACE, _AN_APOSTROPHE, _BOLD, _APOSTROPHE_AND_BOLD, _NOT_PARAGRAPH = range(len(_FILLINGS))
_APOSTROPHE, _UNDERSCORE, _SEMICOLON, _HASH, _CAPITAL_A, _CAPITAL_Z, _DIGIT_0, _DIGIT_9 = b"'_;#AZ09"
_LIST_MARKS = tuple(b"*#:;")
_ITALIC_QUOTES, _BOLD_QUOTES, _RULE_DASHES = 2, 3, 4
_LONGEST_SCHEME, _LONGEST_SWITCH_BYTES, _LONGEST_ENTITY = len("https"), 60, 32
_BREAK = tag_code("br")
_HTML = tag_codes(
    "br small sup sub span div a abbr b bdi bdo big blockquote caption center cite code dd dl dt del dfn em font h1 h2 "
    "h3 h4 h5 h6 hr i ins kbd li mark noinclude nowiki ol ul onlyinclude p poem q rb rp rt ref references ruby s samp "
    "section strike strong td th tr tt table templatestyles time u var wbr"
)


@helper
def _end_of_run(text: Array, at: int, byte: int) -> int:
    while text[at] == byte:
        at += 1
    return at


@helper
def _end_of_line_markup(text: Array, start: int) -> int:
    if text[start] == EQUALS:
        return _end_of_run(text, start, EQUALS)
    end = _end_of_run(text, start, DASH)
    if end - start >= _RULE_DASHES:
        return end
    while text[start] in _LIST_MARKS:
        start += 1
    return start


@helper
def _is_elision(text: Array, at: int) -> bool:
    """Whether three quotes here are an apostrophe and italics, as in l'''Italia''."""
    if not is_letter(text[at - 1]):
        return False
    at += _BOLD_QUOTES
    while not (ends_line(text[at]) or (text[at] == _APOSTROPHE and text[at + 1] == _APOSTROPHE)):
        at += 1
    return _end_of_run(text, at, _APOSTROPHE) - at == _ITALIC_QUOTES


@helper
def _read_external_link(text: Array, start: int) -> tuple[int, int]:
    """For the "[" here: where the label begins, and the place of the "]". Both are `start` if it is no link."""
    at = start + 1
    while is_letter(text[at]) and at <= start + _LONGEST_SCHEME:
        at += 1
    at += text[at] == COLON
    if text[at] != SLASH or text[at + 1] != SLASH:
        return start, start
    while text[at] > SPACE and text[at] != OPEN_BRACKET and text[at] != CLOSE_BRACKET:
        at += 1
    label = at = skip_blanks(text, at)
    while not (ends_line(text[at]) or text[at] == OPEN_BRACKET or text[at] == CLOSE_BRACKET):
        at += 1
    return (label, at) if text[at] == CLOSE_BRACKET else (start, start)


@helper
def _end_of_switch(text: Array, start: int) -> int:
    """Past a word such as __NOTOC__, or `start`."""
    if text[start + 1] != _UNDERSCORE or text[start + 2] == _UNDERSCORE:
        return start
    for at in range(start + len("__"), start + _LONGEST_SWITCH_BYTES):
        if text[at] == _UNDERSCORE:
            if text[at + 1] == _UNDERSCORE:
                return at + len("__")
        elif text[at] < FIRST_NON_ASCII and not _CAPITAL_A <= text[at] <= _CAPITAL_Z:
            break
    return start


@compiled
def _find_formatting(text: Array, places: Array) -> tuple[Array, Array, Array]:
    """Spans of markup, and which of _FILLINGS takes the place of each."""
    size = 2 * len(places)
    starts, ends, fillings = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    count = done = 0
    closing_bracket, is_heading, is_bold = -1, False, False
    for at in places:
        if at < done:
            continue
        byte, start, end, filling = text[at], at, at, _NOTHING
        if ends_line(byte):
            while is_heading and start > done and text[start - 1] in (EQUALS, SPACE, TAB):
                start -= 1
            if start < at:
                starts[count], ends[count], fillings[count] = start, at, _NOTHING
                count += 1
            is_heading, is_bold = byte == NEWLINE and text[at + 1] == EQUALS, False
            start, filling = at + 1, _NOT_PARAGRAPH
            end = _end_of_line_markup(text, start) if byte == NEWLINE else start
        elif byte == _APOSTROPHE:
            quotes = _end_of_run(text, at, _APOSTROPHE) - at
            end = at + quotes if quotes >= _ITALIC_QUOTES else at
            if quotes == _BOLD_QUOTES and not is_bold and _is_elision(text, at):
                filling = _AN_APOSTROPHE
            elif quotes >= _BOLD_QUOTES:
                filling, is_bold = _APOSTROPHE_AND_BOLD if quotes == _BOLD_QUOTES + 1 else _BOLD, not is_bold
        elif byte == LESS:
            code, _, tag_end = read_tag(text, at)
            if is_among(code, _HTML):
                end, filling = tag_end, _A_SPACE if code == _BREAK else _NOTHING
        elif byte == _UNDERSCORE:
            end = _end_of_switch(text, at)
        elif at == closing_bracket:
            end = at + 1
        elif text[at + 1] == byte:  # the brackets of a broken link
            end = at + len("[[")
        elif byte == OPEN_BRACKET:
            end, closing_bracket = _read_external_link(text, at)
        if end > start:
            starts[count], ends[count], fillings[count] = start, end, filling
            count, done = count + 1, end
    return starts[:count], ends[:count], fillings[:count]


@compiled
def _ends_of_entities(text: Array, ampersands: Array) -> Array:
    """Past each entity's semicolon, or 0."""
    ends = np.empty_like(ampersands)
    for index in range(len(ampersands)):
        start = ampersands[index]
        at = start + (2 if text[start + 1] == _HASH else 1)
        while (is_letter(text[at]) or _DIGIT_0 <= text[at] <= _DIGIT_9) and at < start + _LONGEST_ENTITY:
            at += 1
        ends[index] = at + 1 if text[at] == _SEMICOLON else 0
    return ends


def _decode_entities(text: Array) -> Array:
    ampersands = spans.positions(text, b"&")
    ends = _ends_of_entities(text, ampersands)
    starts, ends = ampersands[ends > 0], ends[ends > 0]
    characters, which = spans.distinct(spans.cut(text, starts, ends), decode_entities)
    return spans.replace(text, starts, ends, characters, which)


def strip_formatting(text: Array) -> Array:
    """Plain lines, each with some text, and with nothing but marks left to take out."""
    starts, ends, fillings = _find_formatting(text, spans.positions(text, b"\n\0'<[]_"))
    return tidy_spacing(_decode_entities(spans.replace(text, starts, ends, _FILLINGS, fillings)))
