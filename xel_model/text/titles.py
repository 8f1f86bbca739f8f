"""Page titles as MediaWiki compares them."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from urllib.parse import unquote

import numpy as np
import xxhash

from xel_model.arrays import Array

DIRECTION_MARKS = "\u200e\u200f\u202a\u202b\u202c\u202d\u202e"
_DIRECTION_MARK = re.compile(f"[{DIRECTION_MARKS}]")
_IS_NORMAL = re.compile(r"[A-Z0-9][a-zA-Z0-9(),.'-]*+(?: [a-zA-Z0-9(),.'-]++)*+").fullmatch
_QUALIFIER = re.compile(r"(?<=\S) ?[(（][^()（）]*[)）]$")
ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")


def decode_entities(text: str) -> str:
    # html.unescape alone would also read the "&not" of "R&notes".
    return ENTITY.sub(lambda match: html.unescape(match[0]), text) if "&" in text else text


def capital_of(letter: str) -> str:
    """How a title's first letter is written on most wikis."""
    capital = letter.upper()
    # "ß" has no single capital, and Georgian titles have none at all.
    return letter if len(capital) != 1 or "\u10d0" <= letter <= "\u10ff" else capital


def normalise_title(title: str, capital: Callable[[str], str] = capital_of) -> str:
    """The title of the page that a link reaches: no section, single spaces, a capital first."""
    if _IS_NORMAL(title):
        return title
    if "%" in title:
        title = unquote(title)
    title = decode_entities(title).partition("#")[0].replace("_", " ")
    if not title.isascii():
        title = unicodedata.normalize("NFC", _DIRECTION_MARK.sub("", title))
    title = " ".join(title.split())
    return capital(title[:1]) + title[1:]


def names_section(target: str) -> bool:
    """Whether a link leads to a part of a page, and so to something other than the page's subject."""
    return bool(decode_entities(target).partition("#")[2].strip())


def without_qualifier(title: str) -> str:
    """ "Mercury (planet)" gives "Mercury"."""
    return _QUALIFIER.sub("", title) if title.endswith((")", "）")) else title


def short_title(title: str) -> str:
    """The title without its qualifier or its place: "Paris, Texas" gives "Paris"."""
    return without_qualifier(title).partition(", ")[0]


def title_hashes(titles: Sequence[str]) -> Array:
    encoded = (title.encode("utf-8", "replace") for title in titles)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64, len(titles))
