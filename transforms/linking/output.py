"""Links and documents as rows of Parquet or JSONL."""

import json
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from transforms.corpus.records import Record, bytes_as_text
from xel_model.answers import Answers
from xel_model.documents import without_surrogates
from xel_model.salience import entities_by_salience
from xel_model.storage import files
from xel_model.storage.compression import damaged
from xel_model.storage.output import table_files
from xel_model.storage.tables import naming_damage, open_table, writing_table

_TEXT = pa.string()
LINK_SCHEMA = pa.schema(
    {
        "doc_id": _TEXT,
        "start": pa.int64(),
        "end": pa.int64(),
        "mention": _TEXT,
        "lang": _TEXT,
        "title": _TEXT,
        "qid": _TEXT,
        "page_id": pa.int64(),
        "confidence": pa.float64(),
        "type": _TEXT,
        "kind": _TEXT,
        "chain": _TEXT,
        "source_title": _TEXT,
        "entity_id": _TEXT,
        "candidates": pa.list_(pa.struct({"title": _TEXT, "score": pa.float64()})),
        "file": _TEXT,
        "position": pa.int64(),
    }
)
_ENTITY = pa.struct(
    {"title": _TEXT, "qid": _TEXT, "entity_id": _TEXT, "type": _TEXT, "mentions": pa.int64(), "salience": pa.float64()}
)
DOCUMENT_SCHEMA = pa.schema(
    {
        "doc_id": _TEXT,
        "lang": _TEXT,
        "entities": pa.list_(_ENTITY),
        "text": _TEXT,
        "file": _TEXT,
        "position": pa.int64(),
    }
)
_ROWS_AT_ONCE = 20_000
_JSON_BLOCK_BYTES = 1 << 23

Row = tuple[Any, ...]
# For each document, its rows and the values of the kept fields, which follow every one of them.
Rows = Iterable[tuple[Iterable[Row], Row]]
Write = Callable[[Rows], None]


def link_rows(record: Record, answers: Answers) -> Iterator[Row]:
    source = record.file, record.position
    return (values + source for values in answers.values())


def document_rows(record: Record, answers: Answers) -> Iterator[Row]:
    document, entities = answers.document, list(map(vars, entities_by_salience(answers)))
    text = document.text if record.is_extracted else None
    yield document.id, document.lang, entities, text, record.file, record.position


def _plain_text(value: Any) -> str:
    if isinstance(value, pa.Scalar):  # a time that Python cannot hold
        return str(pa.array([value]).to_numpy(zero_copy_only=False)[0])
    return bytes_as_text(value) if isinstance(value, bytes) else str(value)


def _as_json(value: Any) -> str:
    """Valid JSON, which has no NaN and no lone surrogate."""
    text = json.dumps(value, ensure_ascii=False, default=_plain_text)
    if "NaN" in text or "Infinity" in text:
        text = json.dumps(json.loads(text, parse_constant=lambda name: None), ensure_ascii=False)
    return without_surrogates(text)


def as_text(value: Any) -> str | None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    return _as_json(value) if isinstance(value, dict | list | bool) else without_surrogates(_plain_text(value))


def _kept_names(schema: pa.Schema, kept: pa.Schema) -> list[str]:
    return [f"input_{name}" if name in schema.names else name for name in kept.names]


@contextmanager
def _writing_parquet(path: str, schema: pa.Schema, kept: pa.Schema) -> Iterator[Write]:
    whole = pa.schema([*schema, *zip(_kept_names(schema, kept), kept.types, strict=True)])
    are_text = [kind == _TEXT for kind in kept.types]

    def joined(documents: Rows) -> Iterator[Row]:
        for rows, values in documents:
            stored = [as_text(value) if is_text else value for value, is_text in zip(values, are_text, strict=True)]
            yield from ((*row, *stored) for row in rows) if stored else rows

    with writing_table(path, whole) as writer:

        def write(documents: Rows) -> None:
            remaining = joined(documents)
            while rows := list(islice(remaining, _ROWS_AT_ONCE)):
                writer.write_table(pa.table(list(map(list, zip(*rows, strict=True))), schema=whole))

        yield write


def write_jsonl(file: IO[bytes], schema: pa.Schema, kept: pa.Schema, documents: Rows) -> None:
    names = [*schema.names, *_kept_names(schema, kept)]
    for rows, values in documents:
        stored = [orjson.Fragment(_as_json(value)) for value in values]
        for row in rows:
            file.write(orjson.dumps(dict(zip(names, (*row, *stored), strict=True)), option=orjson.OPT_APPEND_NEWLINE))


@contextmanager
def _writing_jsonl(path: str, schema: pa.Schema, kept: pa.Schema) -> Iterator[Write]:
    with files.writing_bytes(path) as file:
        yield lambda documents: write_jsonl(file, schema, kept, documents)


WRITERS = {"parquet": _writing_parquet, "jsonl": _writing_jsonl}


def _table_of(rows: list[dict[str, Any]], schema: pa.Schema) -> pa.Table:
    columns = ((field, [row.get(field.name) for row in rows]) for field in schema)
    return pa.table(
        [list(map(as_text, cells)) if field.type == _TEXT else cells for field, cells in columns], schema=schema
    )


def _read_jsonl(path: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    import pyarrow.json

    options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")
    with files.open_bytes(path) as file:
        while block := file.read(_JSON_BLOCK_BYTES):
            block += file.readline()
            try:
                whole = pyarrow.json.ReadOptions(block_size=len(block) + 1)
                table = pyarrow.json.read_json(pa.BufferReader(block), whole, options)
            except pa.ArrowInvalid:  # a kept field may hold any JSON, and in 0.2.0 a lone surrogate
                try:
                    table = _table_of(list(map(json.loads, block.splitlines())), schema)
                except ValueError as error:
                    raise damaged(path, error) from error
            yield from table.to_batches()


def read_rows(path: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The columns of `schema`, from one output file in either format."""
    with naming_damage(path):
        if os.path.splitext(path)[1] == ".parquet":
            with open_table(path) as table:
                yield from table.iter_batches(columns=schema.names)
        else:
            yield from _read_jsonl(path, schema)


def copy_rows(source: str, path: str, input_files: list[str]) -> None:
    """Copy the rows that came from these files."""
    if source.endswith(".parquet"):
        with open_table(source) as table, writing_table(path, table.schema_arrow) as writer, naming_damage(source):
            for batch in table.iter_batches(_ROWS_AT_ONCE):
                writer.write_batch(batch.filter(pc.is_in(batch["file"], pa.array(input_files))))
    else:
        wanted = set(input_files)
        with files.open_bytes(source) as lines, files.writing_bytes(path) as file:
            file.writelines(line for line in lines if json.loads(line)["file"] in wanted)


def read_links(folder: str, columns: list[str]) -> Iterator[pa.RecordBatch]:
    for path in table_files(folder, "links"):
        yield from read_rows(path, pa.schema(map(LINK_SCHEMA.field, columns)))
