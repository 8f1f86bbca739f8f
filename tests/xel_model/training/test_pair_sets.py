from xel_model.training.pair_sets import TRAIN, open_split


def test_openings_cut_articles_and_keep_their_labels_and_held_out_links(sample):
    whole = open_split(str(sample.pairs), TRAIN)
    short, rows = whole.openings(40), list(whole.read((0,)))
    examples = list(zip(whole.examples(rows), short.examples(rows), strict=True))
    for article, opening in examples:
        assert article["text"].startswith(opening["text"]) and opening["counted_links"] == article["counted_links"]
        assert opening["mentions"] == [m for m in article["mentions"] if m["end"] <= len(opening["text"])] != []
        assert len(opening["text"]) <= 40 or len(opening["mentions"]) == 1
    assert short.mentions == sum(len(opening["mentions"]) for _, opening in examples) < whole.mentions

    own = [row.set_column(row.column_names.index("page"), "page", [[None]]) for row in rows]
    assert short.examples(own) == whole.examples(own)
