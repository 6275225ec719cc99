"""Untrained models of each family, small enough to build in a moment, with tokenizers trained on the demo text."""

from pathlib import Path

import torch
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

DEMO = Path(__file__).parents[1] / "stores" / "demo"
DEPTH, WIDTH, POSITIONS = 4, 32, 64
FAMILIES = (
    "bert-cased",
    "bert-uncased",
    "distilbert",
    "roberta",
    "xlm-roberta",
    "camembert",
    "gpt2",
    "electra",
    "modernbert",
    "albert",
)
_ROBERTA_FAMILIES = ("roberta", "xlm-roberta", "camembert")
_BERT_TOKENS = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
_ROBERTA_TOKENS = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}


def demo_lines(language):
    return (DEMO / f"{language}.txt").read_text(encoding="utf-8").splitlines()


def save_tiny_model(family, folder, seed=0, width=WIDTH, with_head=False, with_mask=False):
    tokenizer = tiny_tokenizer(family)
    if with_mask:
        mask = AddedToken("<mask>", lstrip=True) if family in _ROBERTA_FAMILIES else AddedToken("[MASK]")
        tokenizer.add_special_tokens({"mask_token": mask})
    shape = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id, "initializer_range": 0.2}
    shape |= {"num_hidden_layers": DEPTH, "hidden_size": width, "num_attention_heads": 2}
    shape |= {"max_position_embeddings": POSITIONS + 2 * (family in _ROBERTA_FAMILIES)}
    shape |= {"distilbert": {"hidden_dim": 64}, "gpt2": {}}.get(family, {"intermediate_size": 64})
    shape |= {"modernbert": {"local_attention": 8, "cls_token_id": 2, "sep_token_id": 3}}.get(family, {})
    config = transformers.AutoConfig.for_model(family.removesuffix("-cased").removesuffix("-uncased"), **shape)
    config.bos_token_id = config.eos_token_id = None
    torch.manual_seed(seed)
    head = transformers.AutoModelForCausalLM if family == "gpt2" else transformers.AutoModelForMaskedLM
    (head if with_head else transformers.AutoModel).from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def tiny_tokenizer(family):
    text = [*demo_lines("en"), *demo_lines("no"), "<>[]/=+-'\"0123456789 SEP"]
    if family in ("roberta", "gpt2"):
        special = _ROBERTA_TOKENS if family == "roberta" else {"eos_token": "<|endoftext|>"}
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=900, special_tokens=[*special.values()], initial_alphabet=alphabet)
        backend.post_processor = processors.ByteLevel(trim_offsets=False)
        if family == "roberta":
            backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
    elif family in ("xlm-roberta", "camembert"):
        special, backend = _ROBERTA_TOKENS, Tokenizer(models.Unigram())
        backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
        trainer = trainers.UnigramTrainer(vocab_size=900, special_tokens=[*special.values()], unk_token="<unk>")
        backend.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
    else:
        return _word_pieces(text, lowercase=family in ("bert-uncased", "distilbert"))
    trainer.show_progress = False
    backend.train_from_iterator(text, trainer)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **special)


def _word_pieces(text, lowercase):
    """Built by rule, because the trainer breaks ties differently on each run and golden files need one vocabulary."""
    normalizer, splitter = normalizers.BertNormalizer(lowercase=lowercase), pre_tokenizers.BertPreTokenizer()
    words = [word for line in text for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(line))]
    pieces = {piece for word in words for piece in (word[:4], *word, *("##" + letter for letter in word))}
    pieces |= {"##" + word[4:7] for word in words if len(word) > 4}
    vocabulary = {piece: number for number, piece in enumerate([*_BERT_TOKENS.values(), *sorted(pieces)])}
    backend = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizer, splitter
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **_BERT_TOKENS)
