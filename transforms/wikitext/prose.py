"""From marked text to plain prose, with the places of its links, its first paragraph and its bold names."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from transforms.wikitext import spans
from transforms.wikitext.links import end_of_trail
from transforms.wikitext.spans import (
    BOLD,
    DISAMBIGUATION,
    LAST_MARK,
    LINK_END,
    LINK_START,
    NOT_PARAGRAPH,
    PAGE_END,
    character_at,
    character_before,
    end_of_line,
    starts_character,
)
from xel_model.arrays import Array
from xel_model.compiled import compiled, helper

_SHORTEST_SENTENCE_BYTES = 20
_SHORTEST_UNSTOPPED_BYTES = 200  # Thai has no full stop
_LEAD_SEARCH_LINES = 8
_BOLD_SEARCH_CHARACTERS = 300
_FULL_STOPS, _COLONS = tuple(map(ord, ".!?。！？।؟")), tuple(map(ord, ":："))
_IS_SPACE = np.array([chr(code).isspace() for code in range(ord("\u3000") + 1)])


@dataclass(frozen=True)
class Prose:
    """Offsets count characters from the start of their page."""

    texts: pa.Array  # [pages]
    lead_starts: Array  # [pages]
    lead_ends: Array  # [pages]
    is_flagged: Array  # [pages] a disambiguation template stands above no real prose
    introduces_list: Array  # [pages] the first paragraph ends in a colon, and none is real prose
    link_pages: Array  # [links]
    link_starts: Array  # [links]
    link_ends: Array  # [links]
    bold_pages: Array  # [bold names]
    bold_names: pa.Array  # [bold names]


@helper
def _is_blank(code: int) -> bool:
    return code <= LAST_MARK or (code < len(_IS_SPACE) and _IS_SPACE[code])


@helper
def _trim_end(text: Array, start: int, end: int) -> int:
    while end > start:
        code, length = character_before(text, end)
        if not _is_blank(code):
            break
        end -= length
    return end


@compiled
def _trim(text: Array, starts: Array, ends: Array, has_trails: bool) -> None:
    """Move each span's edges past spaces and marks, and its end over any trail after the mark there."""
    for index in range(len(starts)):
        start = starts[index]
        end = _trim_end(text, start, end_of_trail(text, ends[index] + 1) if has_trails else ends[index])
        while start < end:
            code, length = character_at(text, start)
            if not _is_blank(code):
                break
            start += length
        starts[index], ends[index] = start, end


@helper
def _reads_as_sentence(text: Array, at: int, end: int) -> bool:
    if end - at < _SHORTEST_SENTENCE_BYTES:
        return False
    while at < end:
        code, length = character_at(text, at)
        if code in _FULL_STOPS or code in _COLONS:
            return True
        at += length
    return False


@helper
def _last_character(text: Array, start: int, end: int) -> int:
    end = _trim_end(text, start, end)
    return character_before(text, end)[0] if end > start else PAGE_END


@helper
def _is_real_prose(text: Array, start: int, end: int) -> bool:
    """Whether the line is a paragraph of whole sentences, not an item of a list or the words that introduce one."""
    last = _last_character(text, start, end)
    if text[start] == NOT_PARAGRAPH or last in _COLONS:
        return False
    return end - start >= (_SHORTEST_SENTENCE_BYTES if last in _FULL_STOPS else _SHORTEST_UNSTOPPED_BYTES)


@helper
def _has_real_prose(text: Array, start: int, page_end: int) -> bool:
    while start < page_end:
        end = end_of_line(text, start)
        if _is_real_prose(text, start, end):
            return True
        start = end + 1
    return False


@compiled
def _read_pages(text: Array, page_ends: Array, flags: Array) -> tuple[Array, Array, Array, Array]:
    """The lead is the first paragraph that reads as a sentence, else the first paragraph.

    `flags` has the place of each page's last disambiguation template, or -1.
    """
    starts, ends = np.empty_like(page_ends), np.empty_like(page_ends)
    is_flagged, introduces_list = np.empty_like(page_ends), np.empty_like(page_ends)
    for page in range(len(page_ends)):
        first = page_ends[page - 1] + 1 if page else 0
        start = lead_start = lead_end = first
        for _ in range(_LEAD_SEARCH_LINES):
            while text[start] == DISAMBIGUATION:
                start += 1
            end = end_of_line(text, start)
            if text[start] != NOT_PARAGRAPH:
                is_sentence = _reads_as_sentence(text, start, end)
                if is_sentence or lead_end == first:
                    lead_start, lead_end = start, end
                if is_sentence:
                    break
            if text[end] == PAGE_END:
                break
            start = end + 1
        starts[page], ends[page] = lead_start, lead_end
        is_flagged[page] = flags[page] >= 0 and not _has_real_prose(text, flags[page] + 1, page_ends[page])
        ends_in_colon = _last_character(text, lead_start, lead_end) in _COLONS
        introduces_list[page] = ends_in_colon and not _has_real_prose(text, lead_start, page_ends[page])
    return starts, ends, is_flagged, introduces_list


@compiled
def _count_characters(text: Array, places: Array) -> Array:
    """How many characters, other than marks, come before each of the sorted places."""
    counts = np.empty_like(places)
    count = start = 0
    for index in range(len(places)):
        for byte in text[start : places[index]]:
            count += (byte > LAST_MARK) & starts_character(byte)
        counts[index], start = count, places[index]
    return counts


def _characters_before(text: Array, *places: Array) -> list[Array]:
    joined = np.concatenate(places)
    order = np.argsort(joined, kind="stable")
    counts = np.empty_like(joined)
    counts[order] = _count_characters(text, joined[order])
    return np.split(counts, np.cumsum(list(map(len, places)))[:-1])


def without_marks(text: Array) -> Array:
    marks = np.flatnonzero((text <= LAST_MARK) & (text != PAGE_END))
    return spans.remove(text, marks, marks + 1)


def _bold_spans(text: Array, marks: Array, ends: Array, leads: tuple[Array, Array]) -> tuple[Array, Array, Array]:
    """The page, start and end of each bold stretch in a first paragraph."""
    pages = np.searchsorted(ends, marks)
    in_lead = (marks >= leads[0][pages]) & (marks < leads[1][pages])
    marks, pages = marks[in_lead], pages[in_lead]
    rank = np.arange(len(marks)) - np.searchsorted(pages, pages)
    opening = np.flatnonzero((rank[:-1] % 2 == 0) & (pages[:-1] == pages[1:]))
    starts, stops = marks[opening], marks[opening + 1]
    _trim(text, starts, stops, False)
    return pages[opening], starts, stops


def read_prose(text: Array, has_trails: bool) -> Prose:
    marks = np.flatnonzero(text <= LAST_MARK)
    kinds = text[marks]
    ends, flag_marks = marks[kinds == PAGE_END], marks[kinds == DISAMBIGUATION]
    flags = np.full(len(ends), -1)
    np.maximum.at(flags, np.searchsorted(ends, flag_marks), flag_marks)
    lead_starts, lead_ends, is_flagged, introduces_list = _read_pages(text, ends, flags)

    link_starts, link_ends = marks[kinds == LINK_START], marks[kinds == LINK_END]
    link_pages = np.searchsorted(ends, link_starts)
    _trim(text, link_starts, link_ends, has_trails)
    bold_pages, bold_starts, bold_ends = _bold_spans(text, marks[kinds == BOLD], ends, (lead_starts, lead_ends))
    places = np.append(0, ends + 1)[:-1], lead_starts, lead_ends, link_starts, link_ends, bold_starts, bold_ends
    page_first, lead_first, lead_last, link_first, link_last, bold_first, bold_last = _characters_before(text, *places)

    is_name = (bold_last - bold_first > 1) & (bold_last - lead_first[bold_pages] <= _BOLD_SEARCH_CHARACTERS)
    bold = spans.join_pages(spans.cut(text, bold_starts[is_name], bold_ends[is_name]))
    inner = marks[kinds != PAGE_END]
    return Prose(
        texts=spans.split_pages(spans.remove(text, inner, inner + 1)),
        lead_starts=lead_first - page_first,
        lead_ends=lead_last - page_first,
        is_flagged=is_flagged > 0,
        introduces_list=introduces_list > 0,
        link_pages=link_pages,
        link_starts=link_first - page_first[link_pages],
        link_ends=link_last - page_first[link_pages],
        bold_pages=bold_pages[is_name],
        bold_names=spans.split_pages(without_marks(bold)),
    )
