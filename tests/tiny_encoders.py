"""Encoders of tiny models, and what a plain forward pass gives for the same words."""

import atexit
import re
from functools import cache
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import torch
from plain_forward import plain_tiny
from tiny_models import DEPTH, demo_lines, save_tiny_model

from bertql.common.models import ModelName
from bertql.encoder.encoder import Encoder
from bertql.encoder.loading import describe, load_network, load_tokenizer
from bertql.encoder.pieces import PieceSplitter

LAYERS = list(range(DEPTH + 1))
SHORT = [*demo_lines("en")[:8], *demo_lines("no")[:4], "a", "the cake, the cake"]
LONG = " ".join(demo_lines("en")[:30])


@cache
def _scratch():
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    return folder.name


@cache
def folder_of(family, **options):
    """Not a fixture, so that these tests run without conftest.py."""
    return save_tiny_model(family, mkdtemp(prefix=family, dir=_scratch()), **options)


def info_of(folder, random=False):
    return describe(ModelName.written_as(str(folder), random))


def encoder_of(info, device="cpu"):
    network = load_network(info)
    return Encoder(network, PieceSplitter(load_tokenizer(info)), torch.device(device)), network


def load(folder, device="cpu", random=False):
    return encoder_of(info_of(folder, random), device)


def spans_of(texts):
    return [(number, *match.span()) for number, text in enumerate(texts) for match in re.finditer(r"\w+|\S", text)]


def encode(encoder, texts, layers=LAYERS, pool="mean", half=False):
    """Token x layer x width."""
    pieces = encoder.splitter.split(texts)
    first, stop = pieces.overlapping(*np.array(spans_of(texts)).T)
    parts = [part.vectors for part in encoder.encode(pieces, first, stop, layers, pool, half)]
    return torch.cat(parts, dim=1).transpose(0, 1).cpu().numpy()


def expected(folder, texts, pool="mean", prefix=""):
    plain = plain_tiny(folder, prefix)
    return np.array([plain.vector(texts[text], start, end, pool) for text, start, end in spans_of(texts)])
