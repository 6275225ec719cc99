"""Contexts as the alternatives to INGEST are handed them: each a text, with its words' character spans."""


def piece_counts(tokenizer, contexts):
    return [len(ids) for ids in tokenizer([text for text, _ in contexts])["input_ids"]]


def token_keys(contexts):
    """Each token's context, and its place there."""
    return [(number, place) for number, (_, spans) in enumerate(contexts) for place in range(len(spans))]
