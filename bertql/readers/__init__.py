"""Files to documents, contexts and tokens; readers of pairs, word lists and lexicons."""
