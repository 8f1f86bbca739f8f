"""Everything that depends on the word vectors: IDF, page embeddings, and the compiled entity table."""

import numpy as np
import pyarrow as pa

from transforms.execution.tasks import Target
from transforms.kb.catalog import INDEX_FOLDER, PageShard
from xel_model.arrays import Array
from xel_model.compiled import compiled
from xel_model.kb.catalog import MISSING, Catalog
from xel_model.kb.entities import is_english_code
from xel_model.storage.columns import Columns, writing_columns
from xel_model.storage.tables import read_groups, write_table, writing_table
from xel_model.text.languages import ENGLISH
from xel_model.text.titles import without_qualifier
from xel_model.text.tokens import Tokens
from xel_model.vector_math import quantise
from xel_model.vectors.sources import VectorSource, store_vocabulary
from xel_model.vectors.space import Space, SpaceParts
from xel_model.vectors.vocabulary import open_vocabulary

PIECE_COUNTS = LEADS = "work/{}.parquet"
TITLE_VECTORS = "work/{}"
EMBEDDINGS = "embeddings/{}.parquet"
MAX_LEAD_CHARACTERS = 500
_ALL_PAGES = -1  # in place of a piece
_LEAD_SCHEMA = pa.schema({"lead": pa.string(), "length": pa.int32()})


def import_vectors(target: Target, source: VectorSource) -> None:
    store_vocabulary(source, target.file(INDEX_FOLDER))


@compiled
def _count_pages(ids: Array, page_offsets: Array, frequency: Array) -> None:
    last_page = np.full(len(frequency), -1, np.int32)
    for page in range(len(page_offsets) - 1):
        for piece in ids[page_offsets[page] : page_offsets[page + 1]]:
            frequency[piece] += last_page[piece] != page
            last_page[piece] = page


def count_pieces(target: Target, shard: PageShard, vocabulary: str) -> None:
    words = open_vocabulary(vocabulary)
    frequency, total = np.zeros(len(words.table), np.int64), 0
    for pages, rows in shard.groups(Catalog(shard.catalog, shard.lang), ["text"]):
        tokens = Tokens(pages["text"].filter(rows != MISSING).to_pylist())
        pieces = words.pieces(tokens)
        _count_pages(pieces.ids, pieces.at(tokens.text_offsets), frequency)
        total += int((rows != MISSING).sum())
    seen = np.flatnonzero(frequency)
    counts = pa.table({"piece": np.append(seen, _ALL_PAGES), "pages": np.append(frequency[seen], total)})
    write_table(target.file(PIECE_COUNTS), counts)


def sum_idf(target: Target, lang: str, parts: list[str], vocabulary: str) -> None:
    words = open_vocabulary(vocabulary)
    counts = np.zeros(len(words.table) + 1, np.int64)
    for part in read_groups(parts):
        counts[part["piece"].to_numpy()] += part["pages"].to_numpy()
    frequency, total = counts[:_ALL_PAGES], counts[_ALL_PAGES]
    idf = np.log((total + 2) / (frequency + 1)).astype(np.float32)
    seen = np.flatnonzero(frequency)
    pieces = pa.array(list(map(words.tokenizer.id_to_token, seen.tolist())), pa.string())
    table = {"lang": pa.repeat(lang, len(seen)), "piece": pieces, "pages": frequency[seen], "idf": idf[seen]}
    write_table(target.file("idf/{}.parquet"), pa.table(table))
    with writing_columns(target.file(INDEX_FOLDER)) as columns:
        columns.append(idf=idf)


def _vector_column(vectors: Array) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(quantise(vectors).reshape(-1), vectors.shape[1])


def _leads(titles: list[str], texts: list[str], starts: list[int], ends: list[int]) -> pa.Table:
    leads = [text[start:end][:MAX_LEAD_CHARACTERS] for text, start, end in zip(texts, starts, ends, strict=True)]
    lengths = [max(0, len(text) - len(title)) for text, title in zip(texts, titles, strict=True)]
    return pa.table([leads, lengths], schema=_LEAD_SCHEMA)


def embed_pages(target: Target, shard: PageShard, space: SpaceParts) -> None:
    """Embed every article that is an entity of its own: all English ones, and those with no English page."""
    words = Space(space)
    catalog = Catalog(shard.catalog, shard.lang)
    vector = pa.list_(pa.int8(), words.vocabulary.table.shape[1])
    schema = pa.schema(
        {
            "lang": pa.string(),
            "title": pa.string(),
            "embedding": vector,
            "scale": pa.float32(),
            "title_embedding": vector,
        }
    )
    with (
        writing_table(target.file(EMBEDDINGS), schema) as writer,
        writing_table(target.file(LEADS), _LEAD_SCHEMA) as leads,
    ):
        for pages, rows in shard.groups(catalog, ["title", "text", "lead_start", "lead_end"]):
            own = pages.filter(_is_own_entity(rows, catalog))
            titles, texts, starts, ends = (column.to_pylist() for column in own.columns)
            leads.write_table(_leads(titles, texts, starts, ends))
            page_vectors = words.embed([text or title for text, title in zip(texts, titles, strict=True)])
            columns = [
                pa.repeat(shard.lang, len(own)),
                own["title"],
                _vector_column(page_vectors),
                np.abs(page_vectors).max(axis=1) / np.float32(127),
                _vector_column(words.embed(list(map(without_qualifier, titles)))),
            ]
            writer.write_table(pa.table(columns, schema=schema))


def embed_titles(target: Target, shard: PageShard, space: SpaceParts) -> None:
    """Every title of a wiki other than English."""
    words = Space(space)
    with writing_columns(target.file(TITLE_VECTORS)) as columns:
        columns.append(vector=np.zeros((0, words.vocabulary.table.shape[1]), np.int8))
        for pages, rows in shard.groups(Catalog(shard.catalog, shard.lang), ["title"]):
            titles = pages["title"].filter(rows != MISSING).to_pylist()
            columns.append(vector=quantise(words.embed(list(map(without_qualifier, titles)))))


def compile_titles(target: Target, parts: list[str]) -> None:
    with writing_columns(target.file(INDEX_FOLDER)) as columns:
        for part in map(Columns, parts):
            columns.append(vector=part["vector"])


def _is_own_entity(rows: Array, catalog: Catalog) -> Array:
    own = rows != MISSING
    if catalog.lang != ENGLISH:
        own[own] = ~is_english_code(catalog["entity"][rows[own]])
    return own


def compile_entities(target: Target, embeddings: list[str], leads: list[str], vocabulary: str) -> None:
    empty = np.zeros((0, open_vocabulary(vocabulary).table.shape[1]), np.int8)
    with writing_columns(target.file(INDEX_FOLDER)) as columns:
        columns.append(page_vector=empty, title_vector=empty, length=np.zeros(0, np.int32))
        columns.append_strings("lead", [])
        for group in read_groups(embeddings, ["embedding", "title_embedding"]):
            for name, column in zip(("page_vector", "title_vector"), group.columns, strict=True):
                columns.append(**{name: column.combine_chunks().flatten().to_numpy().reshape(-1, empty.shape[1])})
        for group in read_groups(leads):
            columns.append_strings("lead", group["lead"])
            columns.append(length=group["length"].to_numpy())
