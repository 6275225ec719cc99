"""The only package that imports transformers: pieces, alignment, batching and pooling."""
