"""The reference for PREDICT and SURPRISAL: one input at a time through a whole transformers model, and no bertql."""

from functools import cache

import numpy as np
import torch
import transformers


class PlainHead:
    def __init__(self, location, is_causal, prefix=""):
        loader = transformers.AutoModelForCausalLM if is_causal else transformers.AutoModelForMaskedLM
        self.model = loader.from_pretrained(location, dtype=torch.float32).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(location)
        self.is_causal, self.prefix = is_causal, self.ids(prefix)
        around = self.tokenizer("a")["input_ids"]
        start = around.index(self.ids("a")[0])
        self.before, self.after = around[:start] + self.prefix, around[start + len(self.ids("a")) :]

    def ids(self, text):
        return self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]

    @torch.no_grad()
    def at(self, ids, place):
        """The log probability of every piece at that place of `ids`, which a causal model is not shown."""
        if self.is_causal:
            logits = self.model(torch.tensor([self.before + ids[:place]])).logits[0, -1]
        else:
            logits = self.model(torch.tensor([self.before + ids + self.after])).logits[0, len(self.before) + place]
        return logits.double().log_softmax(0).numpy()

    def gap(self, left, right=""):
        """The pieces before and after a mask."""
        if self.is_causal:
            return self.ids(left.rstrip(" ")), []
        ids = self.ids(left + self.tokenizer.mask_token + right)
        place = len(self.ids(left + self.tokenizer.mask_token)) - 1
        return ids[:place], ids[place + 1 :]

    def fill(self, left, right=""):
        before, after = self.gap(left, right)
        return np.exp(self.at([*before, self.tokenizer.mask_token_id, *after], len(before)))

    def probability(self, left, word, right=""):
        (before, after), mask = self.gap(left, right), self.tokenizer.mask_token_id
        own = self.ids(left + word)[len(self.ids(left.rstrip(" "))) :]
        inputs = (before + own[:known] + [mask] * (len(own) - known) + after for known in range(len(own)))
        return np.exp(sum(self.at(ids, len(before) + known)[own[known]] for known, ids in enumerate(inputs)))

    def surprisals(self, text, window=10**9):
        """Of each piece. A masked model's window is centred on it, and a causal model's moves by half its length."""
        encoding = self.tokenizer(text, add_special_tokens=False, verbose=False)
        ids, words, values = encoding["input_ids"], encoding.word_ids(), []
        for place, piece in enumerate(ids):
            hidden = [later >= place and word == words[place] for later, word in enumerate(words)]
            masked = [self.tokenizer.mask_token_id if hide else one for one, hide in zip(ids, hidden, strict=True)]
            start = 0 if self.is_causal else max(0, min(place - window // 2, len(ids) - window))
            while self.is_causal and place - start > window:
                start += window // 2
            values.append(-self.at(masked[start : start + window], place - start)[piece])
        return np.array(values)


@cache
def plain_head(location, is_causal=False, prefix=None):
    return PlainHead(location, is_causal, "\n" * is_causal if prefix is None else prefix)
