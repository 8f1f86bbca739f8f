"""What a wiki's link prefixes mean, and how it spells its titles."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from transforms.wikitext import spans
from transforms.wikitext.targets import IS_UNUSUAL, MAY_CAPITALISE, MAY_COMPOSE, target_flags
from transforms.wikitext.wikis import WikiRules, rules_for
from xel_model.text.titles import capital_of, normalise_title

FILE, CATEGORY = 6, 14

# A file is known by its extension, since most wikis have names for the namespace that <siteinfo> does not list.
_MEDIA = frozenset(
    "jpg jpeg png svg gif tif tiff webp xcf pdf djvu ogg oga ogv opus webm mpg mpeg mp3 mid midi flac wav stl".split()  # noqa: SIM905
)
_CATEGORY_ALIASES = "category categoría kategorie catégorie categoria 分类 分類 カテゴリ"
_OTHER_NAMESPACES = (
    "special,talk,user,user talk,project,project talk,wikipedia,wikipedia talk,wp,wt,file talk,image talk,"
    "mediawiki,mediawiki talk,template,template talk,help,help talk,category talk,portal,draft,module,mos"
)
_SISTER_PROJECTS = (
    "w wikt wiktionary n wikinews b wikibooks q wikiquote s wikisource species wikispecies v wikiversity voy "
    "wikivoyage d wikidata c commons m meta mw wmf foundation incubator phab doi arxiv hdl iso639-3 imdbname "
    "imdbtitle oeis gutenberg iarchive google"
)
# Lower case, and no space after the colon: "CSI: Miami" and "Re:Zero" are articles.
_LANGUAGE_PREFIX = re.compile(r"(?:[a-z]{2,3}(?:-[a-z]{1,9}){0,2}|simple):(?! )|(?i:en):")


_UNLISTED_NAMESPACE = re.compile(r"[^\d:]{4,30}:\S|[^\x00-\x7f]{2,3}:\S")


class Role(IntEnum):
    """Where a link leads."""

    ARTICLE = 0
    ARTICLE_OR_CATEGORY = 1  # a prefix that may be an unlisted name of the category namespace
    ELSEWHERE = 2
    LANGUAGE = 3
    FILE = 4
    CATEGORY = 5


@dataclass(frozen=True)
class Site:
    """A wiki, with what its dump's <siteinfo> states."""

    lang: str
    namespaces: tuple[tuple[int, str], ...] = ()
    case: str = ""  # "first-letter" or "case-sensitive"

    @property
    def rules(self) -> WikiRules:
        return rules_for(self.lang)

    @cached_property
    def _prefixes(self) -> dict[str, Role]:
        roles = dict.fromkeys([*_OTHER_NAMESPACES.split(","), *_SISTER_PROJECTS.split()], Role.ELSEWHERE)
        roles |= dict.fromkeys(("file", "image", "media"), Role.FILE)
        roles |= dict.fromkeys(_CATEGORY_ALIASES.split(), Role.CATEGORY)
        known = {FILE: Role.FILE, CATEGORY: Role.CATEGORY} | dict.fromkeys(self.rules.article_namespaces, Role.ARTICLE)
        return roles | {name.lower(): known.get(number, Role.ELSEWHERE) for number, name in self.namespaces}

    def role_of(self, target: str) -> Role:
        target = target.strip()
        prefix, colon, rest = target.partition(":")
        if not colon:
            return Role.ARTICLE
        if not prefix:  # a leading colon makes any link a visible one
            is_article = self.role_of(rest.lstrip(": ")) <= Role.ARTICLE_OR_CATEGORY
            return Role.ARTICLE if is_article else Role.ELSEWHERE
        if (role := self._prefixes.get(prefix.replace("_", " ").strip().lower())) is not None:
            return Role.ARTICLE if len(prefix) == 1 and prefix.isupper() and rest[:1] == " " else role
        if "." in rest and rest.rpartition(".")[2].rstrip("\u200e\u200f").lower() in _MEDIA:
            return Role.FILE
        if _LANGUAGE_PREFIX.match(target):
            return Role.LANGUAGE
        return Role.ARTICLE_OR_CATEGORY if _UNLISTED_NAMESPACE.match(target) else Role.ARTICLE

    def _capital_of(self, letter: str) -> str:
        if self.case == "case-sensitive" or (not self.case and self.rules.is_case_sensitive):
            return letter
        return self.rules.capitals.get(letter) or capital_of(letter)

    def title(self, written: str) -> str:
        return normalise_title(written, self._capital_of)

    def article_title(self, target: str) -> str:
        """The title that a link reaches, or "" if that is no article."""
        return self.title(target.lstrip(": ")) if self.role_of(target) <= Role.ARTICLE_OR_CATEGORY else ""

    def article_titles(self, targets: pa.Array) -> pa.Array:
        """`article_title` of each, with the usual case done in bulk."""
        flags = target_flags(targets)
        doubtful = flags & MAY_COMPOSE > 0
        if not unicodedata.is_normalized("NFC", str(spans.content(targets.filter(doubtful)).data, "utf-8")):
            flags[doubtful] |= IS_UNUSUAL
        is_lower, is_unusual = flags & MAY_CAPITALISE > 0, flags & IS_UNUSUAL > 0
        titles = pc.replace_with_mask(targets, is_lower, self._capitalised(targets.filter(is_lower)))
        slow = pa.array(map(self.article_title, targets.filter(is_unusual).to_pylist()), pa.string())
        return pc.replace_with_mask(titles, is_unusual, slow)

    def _capitalised(self, titles: pa.Array) -> pa.Array:
        capitals, which = spans.distinct(pc.utf8_slice_codeunits(titles, 0, 1), self._capital_of)
        first = pa.array(capitals, pa.string()).take(which)
        return pc.binary_join_element_wise(first, pc.utf8_replace_slice(titles, 0, 1, ""), "")

    def holds_articles(self, namespace: int | None, title: str) -> bool:
        numbers = self.rules.article_namespaces
        if namespace is not None:
            return namespace in numbers
        prefix, colon, _ = title.partition(":")
        return not colon or all(name != prefix or number in numbers for number, name in self.namespaces)
