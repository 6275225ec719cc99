"""Which language a text is in."""

from functools import cache
from typing import Any


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages([code for code in identifier.labels if len(code) == 2])
    return identifier


def detect_language(text: str) -> str:
    """An ISO 639-1 code, with `no` for Bokmål and `nn` for Nynorsk; `und` for text without a letter."""
    return _identifier().classify(text)[0] if any(map(str.isalpha, text)) else "und"
