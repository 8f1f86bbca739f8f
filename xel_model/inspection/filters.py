"""The spans of a corpus that most excite each filter of a model's context convolution."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from xel_model.documents import Document
from xel_model.errors import UserError
from xel_model.linker import BATCH_BYTES, Linker, batched_by_size
from xel_model.text.passages import split_passages
from xel_model.text.tokens import Tokens


def exciting_spans(linker: Linker, documents: Iterable[Document], top: int) -> list[dict[str, Any]]:
    convolution = linker.model and getattr(linker.model.network, "context_convolution", None)
    if not convolution:
        raise UserError("This model has no convolutions. Give one trained with --preset fl2016 or sil2018.")
    best: list[dict[str, float]] = [{} for _ in range(convolution.filters)]
    passages = ((d.lang, p.text) for d in documents for p in split_passages(Document(d.text, d.lang), 0))
    for batch in batched_by_size(passages, BATCH_BYTES, lambda passage: len(passage[1].encode(errors="replace"))):
        for lang in sorted({lang for lang, _ in batch}):
            wiki, tokens = linker.kb.vector_wiki(lang), Tokens([text for own, text in batch if own == lang])
            if not wiki or len((pieces := wiki.vocabulary.pieces(tokens)).ids) < convolution.width:
                continue
            distinct, index = np.unique(pieces.ids, return_inverse=True)
            with torch.inference_mode():
                responses = convolution(
                    torch.from_numpy(wiki.vocabulary.vectors(distinct)), torch.from_numpy(index)[None]
                )[0]
            windows = len(index) - convolution.width + 1
            values, places = responses[:windows].topk(min(4 * top, windows), dim=0)
            ends = tokens.end[np.searchsorted(tokens.start, pieces.start, "right") - 1]
            for number, (strengths, firsts) in enumerate(zip(values.T.tolist(), places.T.numpy(), strict=True)):
                spans = (
                    " ".join(span.split())
                    for span in tokens.slices(pieces.start[firsts], ends[firsts + convolution.width - 1])
                )
                found = [*best[number].items(), *zip(spans, strengths, strict=True)]
                best[number] = dict(list(dict(sorted(found, key=lambda item: -item[1])).items())[:top])
    if not any(best):
        raise UserError("The corpus has no readable text in a language of the KB's vectors. Check it with `xel link`.")
    return [{"filter": number, "spans": list(spans)} for number, spans in enumerate(best)]
