"""Wikilinks: where they stand, where they lead, and what they show."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from transforms.wikitext import spans
from transforms.wikitext.site import Role, Site
from transforms.wikitext.spans import (
    BAR,
    BOLD,
    CLOSE_BRACKET,
    COLON,
    LINK_END,
    LINK_START,
    NEWLINE,
    OPEN_BRACKET,
    PAGE_END,
    character_at,
    ends_line,
)
from xel_model.arrays import Array
from xel_model.compiled import compiled, helper

_BRACKETS = len("[[")
_SINGLE = -1  # on the stack of open links: a single bracket
_UNCLOSED = -1
_MARKS = ("", chr(LINK_START), chr(LINK_END))
_HIDE, _OPEN, _CLOSE = range(3)
# Lower-case Latin, Greek, Cyrillic and Armenian, and the letters of Hebrew, Arabic, Indic and Georgian.
_TRAIL_RANGES = (
    "az", "ßö", "øž", "\u0219\u0219", "\u021b\u021b", "\u03ac\u03ce", "\u0430\u045f", "\u0491\u0491", "\u0561\u0586",
    "\u05d0\u05ea", "\u0621\u064a", "\u0900\u0963", "\u0980\u0d7f", "\u10d0\u10ff",
)  # fmt: skip
_IS_TRAIL = np.zeros(ord(_TRAIL_RANGES[-1][1]) + 1, bool)
for _range in _TRAIL_RANGES:
    _IS_TRAIL[ord(_range[0]) : ord(_range[1]) + 1] = True


@dataclass(frozen=True)
class Links:
    """Links at every depth, in order. Each array has one item a link."""

    start: Array
    target_end: Array
    end: Array
    has_prefix: Array

    def __getitem__(self, chosen: Array) -> "Links":
        return Links(self.start[chosen], self.target_end[chosen], self.end[chosen], self.has_prefix[chosen])

    @property
    def is_innermost(self) -> Array:
        return self.end <= np.append(self.start[1:], self.end[-1:])

    @property
    def has_label(self) -> Array:
        return self.end - _BRACKETS - self.target_end > len("|")

    def targets(self, text: Array) -> pa.Array:
        return spans.cut(text, self.start + _BRACKETS, self.target_end)

    def shown(self, text: Array) -> tuple[Array, Array]:
        """The span of the label, or else of the target."""
        target = self.start + _BRACKETS
        starts = np.where(self.has_label, self.target_end + 1, target + (text[target] == COLON))
        return starts, np.where(self.has_label, self.end - _BRACKETS, self.target_end)


@dataclass(frozen=True)
class MarkedLinks:
    text: Array  # with each visible link between LINK_START and LINK_END, and without the others
    titles: pa.Array  # of the visible links; "" for one that leads to no article
    hidden: Links  # files, categories and inter-language links, in the text as it was
    hidden_roles: Array


@compiled
def _find_links(text: Array, places: Array) -> tuple[Array, Array, Array, Array]:
    starts, target_ends, ends = np.empty_like(places), np.empty_like(places), np.empty_like(places)
    colons, opened = np.empty_like(places), np.empty_like(places)
    count = depth = done = 0
    for at in places:
        if at < done:
            continue
        if text[at] == PAGE_END:
            depth = 0
        elif text[at] == OPEN_BRACKET:
            if text[at + 1] == OPEN_BRACKET and text[at + _BRACKETS] != OPEN_BRACKET:
                end = done = at + _BRACKETS
                colons[count] = 0
                while not (ends_line(text[end]) or text[end] in (BAR, OPEN_BRACKET, CLOSE_BRACKET)):
                    colons[count] += text[end] == COLON
                    end += 1
                if text[end] == BAR or (text[end] == CLOSE_BRACKET and text[end + 1] == CLOSE_BRACKET):
                    starts[count], target_ends[count], ends[count], opened[depth] = at, end, _UNCLOSED, count
                    count, depth = count + 1, depth + 1
            elif depth:
                opened[depth] = _SINGLE
                depth += 1
        elif depth:
            is_double = text[at + 1] == CLOSE_BRACKET
            if is_double and text[at + _BRACKETS] != CLOSE_BRACKET:
                while opened[depth - 1] == _SINGLE:  # never closed
                    depth -= 1
            if opened[depth - 1] == _SINGLE:
                depth -= 1
            elif is_double:
                depth -= 1
                done = ends[opened[depth]] = at + _BRACKETS
    return starts[:count], target_ends[:count], ends[:count], colons[:count]


def find_links(text: Array) -> Links:
    starts, target_ends, ends, colons = _find_links(text, spans.positions(text, b"[]\0"))
    return Links(starts, target_ends, ends, colons > 0)[ends != _UNCLOSED]


@helper
def end_of_trail(text: Array, at: int) -> int:
    """Past the letters that join the link that ends here, as in [[bus]]es."""
    end = at
    while True:
        code, length = character_at(text, at)
        at += length
        if code < len(_IS_TRAIL) and _IS_TRAIL[code]:
            end = at
        elif code != BOLD:
            return end


@compiled
def _ends_of_trails(text: Array, ends: Array) -> Array:
    found = np.empty_like(ends)
    for index in range(len(ends)):
        found[index] = end_of_trail(text, ends[index])
    return found


def _roles(text: Array, links: Links, site: Site) -> Array:
    roles = np.full(len(links.start), Role.ARTICLE)
    roles[links.has_prefix] = list(map(site.role_of, links[links.has_prefix].targets(text).to_pylist()))
    # Under a name that the dump does not list, a category is known by standing in no sentence.
    before, after = text[links.start - 1], text[links.end]
    is_alone = ((before == NEWLINE) | (before == CLOSE_BRACKET)) & np.isin(after, (NEWLINE, PAGE_END, OPEN_BRACKET))
    roles[(roles == Role.ARTICLE_OR_CATEGORY) & is_alone] = Role.CATEGORY
    roles[(roles == Role.LANGUAGE) & links.has_label] = Role.ELSEWHERE
    return roles


def mark_links(text: Array, site: Site) -> MarkedLinks:
    links = find_links(text)
    roles = _roles(text, links, site)
    usable = np.flatnonzero(links.is_innermost | (roles >= Role.LANGUAGE))
    chosen = usable[spans.outermost(links.start[usable], links.end[usable])[0]]
    links, roles = links[chosen], roles[chosen]
    is_hidden = roles >= Role.LANGUAGE
    # Two spans a link: what comes before the words that it shows, and what comes after.
    first, last = (np.where(is_hidden, links.end, edge) for edge in links.shown(text))
    starts, ends = np.column_stack([links.start, last]), np.column_stack([first, links.end])
    choices = np.where(is_hidden[:, None], _HIDE, [_OPEN, _CLOSE])
    marked = spans.replace(text, starts.ravel(), ends.ravel(), _MARKS, choices.ravel())
    return MarkedLinks(marked, site.article_titles(links[~is_hidden].targets(text)), links[is_hidden], roles[is_hidden])


def read_bare_links(text: Array, site: Site) -> tuple[Array, pa.Array, pa.Array, pa.Array]:
    """For text whose links alone are read: each link's place, target, shown wikitext and trail."""
    links = find_links(text)
    links = links[links.is_innermost]
    trail_ends = _ends_of_trails(text, links.end) if site.rules.has_link_trails else links.end
    shown, trails = spans.cut(text, *links.shown(text)), spans.cut(text, links.end, trail_ends)
    return links.start, links.targets(text), shown, trails
