"""The linker: search, score, decide. The Beam job and the Python API both run this."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

from xel_model.answers import Answers, collect_answers
from xel_model.arrays import Array
from xel_model.candidates.by_name import NameCache
from xel_model.candidates.detection import DEFAULT_LINK_RATE
from xel_model.candidates.search import Search, SearchSettings
from xel_model.decisions import CandidateLists, candidate_lists, decide, predict_by_prior
from xel_model.detectors import Detector, Detectors
from xel_model.documents import Document, is_missing, make_document
from xel_model.entity_lists import AnswerFilter, listed_entities, type_codes
from xel_model.kb.reader import KnowledgeBase
from xel_model.model import Model
from xel_model.networks.records import Inputs, Predictions, Scorer
from xel_model.results import Links
from xel_model.shortlist import Shortlist, shortlisted
from xel_model.storage import files
from xel_model.text.identification import document_language
from xel_model.text.passages import Passage, split_passages

# Of UTF-8, which follows the work better than characters do. The more text, the more words and entities it shares.
BATCH_BYTES = 280_000
GROUP_CHARACTERS = 2 * BATCH_BYTES  # read ahead, so that batches fill up even where languages mix
_SMALLEST_BATCH = 1000
_BYTES_PER_GIVEN_MENTION = 40
_BYTES_PER_GIVEN_CANDIDATE = 12


@dataclass(frozen=True)
class Prepared:
    """One batch, ready to be scored."""

    lang: str
    lists: CandidateLists
    inputs: Inputs[Array] | None  # None where there is no model
    shortlist: Shortlist | None = None  # if `inputs` hold only a part of `lists`


def passage_batches(documents: Sequence[Document], budget: int) -> Iterator[tuple[str, list[Passage]]]:
    """Passages of one language, all raw or all with mentions, of about a budget of bytes, across documents."""
    alike: dict[tuple[str, bool], list[Passage]] = defaultdict(list)
    for index, document in enumerate(documents):
        alike[document.lang, document.mentions is None].extend(split_passages(document, index))
    for (lang, _), passages in alike.items():
        total = sum(map(_passage_size, passages)) + len(passages)
        # Of like size, as a small last batch would cost nearly as much as a full one.
        batches = ceil(total / budget) or 1
        for batch in batched_by_size(passages, ceil(total / batches), _passage_size):
            yield lang, batch


def _passage_size(passage: Passage) -> int:
    listed = sum(len(mention.candidates or ()) for mention in passage.mentions or ())
    given = _BYTES_PER_GIVEN_MENTION * len(passage.mentions or ()) + _BYTES_PER_GIVEN_CANDIDATE * listed
    return len(passage.text.encode(errors="surrogatepass")) + given


def batched_by_size(items: Iterable[Any], budget: int, size_of: Any) -> Iterator[list[Any]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item) + 1
        if size >= budget:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class Linker:
    def __init__(
        self,
        kb: KnowledgeBase,
        model: Model | None = None,
        *,
        top: int = 5,
        concepts: bool = False,
        link_rate: float = DEFAULT_LINK_RATE,
        types: Iterable[str] | None = None,
        allow: Iterable[str] | None = None,
        deny: Iterable[str] | None = None,
        ignore_unknown: bool = False,
        detector: Detector | str | Sequence[str] | None = None,
    ) -> None:
        """`top` candidates are shown. Raw text gives a link for each name and, with `concepts`, for common nouns too.

        A concept is a mention if editors link it at `link_rate` or more. So is a name, if the model has no tagger.
        Answers are chosen from the whole KB. Then only those of `types`, in `allow` and not in `deny` are kept.
        A line of those lists that the KB lacks is an error, unless `ignore_unknown`.
        A `detector` finds the mentions in xel's place, in the languages that it serves.
        """
        self.kb, self.model, self.top = kb, model, top
        self._filter = AnswerFilter(
            None if types is None else type_codes(types),
            None if allow is None else listed_entities(kb, allow, "allow", ignore_unknown),
            None if deny is None else listed_entities(kb, deny, "deny", ignore_unknown),
        )
        self._detectors = Detectors(detector)
        search = model.search_settings() if model else SearchSettings((), context=False)
        self.settings = replace(search, link_rate=link_rate, concepts=concepts, cache=NameCache())
        self.batch_bytes = BATCH_BYTES
        if model:
            self.batch_bytes = min(BATCH_BYTES, model.network.batch_bytes)

    @classmethod
    def load(
        cls,
        kb: str | os.PathLike[str],
        model: str | os.PathLike[str] | None = None,
        device: str = "cpu",
        **options: Any,
    ) -> "Linker":
        """A bundle brings its model. With none, the linker ranks by the anchor prior. `options` are `Linker()`'s."""
        opened = KnowledgeBase(kb)
        if (model := model or opened.bundled_model) is None:
            return cls(opened, **options)
        return cls(opened, Model.load(files.absolute(model), opened, device), **options)

    def link(self, text: str, lang: str | None = None, mentions: Sequence[Any] | None = None) -> Links:
        """Link one text. `mentions` are (start, end) pairs or dicts as in a document; without them they are found."""
        return next(self.link_many([{"text": text, "mentions": mentions}], lang))

    def link_many(self, documents: Iterable[str | Mapping[str, Any]], lang: str | None = None) -> Iterator[Links]:
        """The links of each text or document, in order. Far faster than `link` in a loop."""

        def parse(given: str | Mapping[str, Any]) -> Document:
            record = given if isinstance(given, Mapping) else {"text": given}
            record = {str(key).lower(): value for key, value in record.items()}
            text, stated = record.get("text"), lang if is_missing(record.get("lang")) else record["lang"]
            own_lang = document_language(text, stated, self.kb.languages)
            return make_document(text, own_lang, record.get("mentions"), record.get("id"))

        if isinstance(documents, str | Mapping):
            raise TypeError("link_many takes many texts or documents; put one in a list")
        if hasattr(documents, "columns"):  # a table would give the names of its columns
            raise TypeError('link_many takes rows, not a table; give it frame.to_dict("records")')
        for batch in batched_by_size(map(parse, documents), GROUP_CHARACTERS, lambda document: len(document.text)):
            yield from self.link_documents(batch)

    def link_documents(self, documents: Sequence[Document]) -> list[Links]:
        return [Links(answers, answers.document.text) for answers in self.answer(documents)]

    def answer(self, documents: Sequence[Document]) -> list[Answers]:
        """The links of each document, in a form that takes little memory however many they are."""
        while True:
            try:
                return self.finish(documents, ((batch, self.score(batch)) for batch in self.prepare(documents)))
            except MemoryError:
                if self.batch_bytes <= _SMALLEST_BATCH:
                    raise
                self.batch_bytes //= 2

    def search(self, documents: Sequence[Document]) -> Iterator[Search]:
        """Mentions and their candidates, a batch at a time."""
        budget = self.batch_bytes * (self.model.batch_scale if self.model else 1)
        for lang, passages in passage_batches(documents, budget):
            passages = self._detectors.with_mentions(lang, passages)
            if passages and len((search := Search(self.kb, lang, passages, self.settings)).mentions):
                yield search

    def prepare_search(self, search: Search) -> Prepared:
        scored, shortlist = shortlisted(search) if self.settings.shortlist else (search, None)
        inputs = self.model.network.inputs(scored) if self.model else None
        return Prepared(search.lang, candidate_lists(search), inputs, shortlist)

    def prepare(self, documents: Sequence[Document]) -> Iterator[Prepared]:
        """All the work before scoring. It needs no GPU."""
        return map(self.prepare_search, self.search(documents))

    def score(self, batch: Prepared) -> Predictions:
        if not (self.model and batch.inputs):
            return predict_by_prior(batch.lists)
        scored = self.model.predict(batch.inputs)
        return batch.shortlist.predictions(scored) if batch.shortlist else scored

    def scoring_with(self, scorer: Scorer) -> "Linker":
        """A linker that has its heaviest network run elsewhere, such as on a GPU that several processes share."""
        assert self.model
        linker = copy(self)
        linker.model = replace(self.model, shared=scorer)
        linker.settings = replace(self.settings, encode=linker.model.search_settings().encode)
        return linker

    def finish(self, documents: Sequence[Document], scored: Iterable[tuple[Prepared, Predictions]]) -> list[Answers]:
        decided = (
            (batch.lang, decide(self.kb, batch.lists, outputs, top=self.top, pool_nil=bool(self.model)))
            for batch, outputs in scored
        )
        return collect_answers(self.kb, documents, decided, self._filter)
