"""`xel link` beside one XLM-R base pass over the same text, on real text that does not repeat.

The unseen text is that of the gold and raw sets, which the KB does not hold. --chinese is a JSONL file of Chinese
documents, as the shared data has too few. --large-kb is what `large_kb` built, and --contextual a model of
that preset.
"""

import json
import os
import re
import statistics
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

from benchmarks.measure import SHARED, Usage, arguments, print_header, print_row, run, xel
from xel_model import Linker
from xel_model.kb.reader import KnowledgeBase
from xel_model.storage.tables import read_groups

Record = dict[str, Any]
_TRANSFORMER, _WINDOW = "FacebookAI/xlm-roberta-base", 256
_SAMPLED_CHARACTERS = {"en": 16_000, "es": 16_000, "zh": 6000}
_LANGUAGES = ("English", "Spanish", "Chinese")
_TWEET = 280


def articles(paths: list[str]) -> Iterator[Record]:
    for group in read_groups(paths, ["lang", "text"]):
        yield from (row for row in group.to_pylist() if len(row["text"]) > 1000)


def records_in(*paths: Path) -> list[Record]:
    return [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]


def up_to(records: Iterable[Record], characters: float) -> list[Record]:
    taken, size = [], 0
    for record in records:
        taken.append(record)
        if (size := size + len(record["text"])) >= characters:
            break
    return taken


def corpora(kb: KnowledgeBase, chinese: Path) -> dict[str, list[Record]]:
    labelled = records_in(*sorted(SHARED.glob("gold/*.jsonl")), *sorted(SHARED.glob("raw/*.jsonl")))
    english, spanish = (
        [{"lang": lang, "text": record["text"]} for record in labelled if record["lang"] == lang]
        for lang in ("en", "es")
    )
    sentences = (sentence for record in english for sentence in re.split(r"(?<=\.) |\n", record["text"]))
    return {
        "English": english,
        "Spanish": spanish,
        "Chinese": records_in(chinese),
        "English, tweet-length": [{"lang": "en", "text": text[:_TWEET]} for text in sentences if len(text) > 40],
        "English, mentions given": [record for record in labelled if record["lang"] == "en" and "mentions" in record],
        "The KB's own articles": up_to(articles(kb.english.page_files), 20e6),
    }


def transformer_rate(records: list[Record]) -> float:
    """Characters per CPU-second of one fp32 forward pass, on full windows from across the corpus."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(_TRANSFORMER)
    model = transformers.AutoModel.from_pretrained(_TRANSFORMER).eval()
    each = _SAMPLED_CHARACTERS[records[0]["lang"]] // 20
    text = " ".join(record["text"][:each] for record in records[:: len(records) // 20 + 1])
    encoded = tokenizer(text, return_offsets_mapping=True)
    length = len(encoded["input_ids"]) // _WINDOW * _WINDOW
    windows = torch.tensor(encoded["input_ids"][:length]).view(-1, _WINDOW)
    with torch.inference_mode():
        model(windows[:1])
        began = time.process_time()
        for batch in windows.split(4):
            model(batch)
    return encoded["offset_mapping"][length - 2][1] / (time.process_time() - began)


def drop_from_page_cache(folder: Path) -> None:
    for path in folder.rglob("*.bin"):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def link_on_one_core(records: list[Record], kb: object, model: object, work: Path) -> Usage:
    (corpus := work / "corpus.jsonl").write_text("".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records))
    options = "--kb", kb, "--model", model, "--out", work / "links", "--overwrite", "--json"
    return run(sys.executable, "-m", "pipelines", "link", corpus, *options, "--direct_num_workers", 1)


def time_single_texts(kb: Path, model: Path, records: list[Record]) -> None:
    began = time.process_time()
    linker = Linker.load(kb, model)
    linker.link("Paris is the capital of France.", "en")
    seconds = [time.process_time() - began]
    for record in records:
        began = time.process_time()
        linker.link(record["text"], "en")
        seconds.append(time.process_time() - began)
    print_header("Measure", "CPU time")
    print_row("`Linker.load` and the first sentence", f"{seconds[0]:.2f} s")
    print_row("Each further sentence, median", f"{1000 * statistics.median(seconds[1:]):.1f} ms")
    print_row("`xel --help`", f"{xel('--help').cpu_seconds:.2f} s")


def main() -> None:
    options = arguments(__doc__, ["kb", "model", "chinese"], large_kb="", contextual="")
    torch.set_num_threads(1)
    texts, kb, model = corpora(KnowledgeBase(options.kb), options.chinese), options.kb, options.model
    rates = {texts[name][0]["lang"]: transformer_rate(texts[name]) for name in _LANGUAGES}
    print("XLM-R, characters per CPU-second:", *(f"{lang} {rate:,.0f}" for lang, rate in rates.items()))
    jobs = [(name, records, kb, model) for name, records in texts.items()]
    if options.large_kb:
        drop_from_page_cache(Path(options.large_kb))
        jobs.append(("The same, true-size KB", texts["The KB's own articles"], options.large_kb, model))
    if options.contextual:
        jobs.append(("English, `contextual`", up_to(texts["English"], 600_000), kb, options.contextual))
    names = "Characters", "Links", "CPU-seconds", "Of them, start", "Characters per CPU-second", "× XLM-R"
    print_header("Corpus", *names, "× XLM-R, less the start", "Worker, MB")
    sentence = [{"lang": "en", "text": "Paris is the capital of France."}]
    starts = {own: link_on_one_core(sentence, kb, own, options.work).cpu_seconds for own in {job[3] for job in jobs}}
    for name, records, own_kb, own_model in jobs:
        usage, start = link_on_one_core(records, own_kb, own_model, options.work), starts[own_model]
        counts, theirs = json.loads(usage.output)["counts"], rates[records[0]["lang"]]
        whole, running = (counts["characters"] / seconds for seconds in (usage.cpu_seconds, usage.cpu_seconds - start))
        sizes = f"{counts['characters']:,}", f"{counts['links']:,}", usage.cpu_seconds, start, f"{whole:,.0f}"
        print_row(name, *sizes, whole / theirs, running / theirs, round(usage.private_mb))
    time_single_texts(kb, model, texts["English, tweet-length"][:500])


if __name__ == "__main__":
    main()
