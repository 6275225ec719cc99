"""Letter case by language. Turkish and Azerbaijani pair I with ı and İ with i, and Unicode's default does not."""

_DOTLESS_I_LANGUAGES = frozenset({"tr", "tur", "az", "aze", "azj", "crh", "gag"})
_TO_LOWER, _TO_UPPER = str.maketrans("Iİ", "ıi"), str.maketrans("ıi", "Iİ")
TURKIC = "turkic"


def case_rules_of(language: str) -> str | None:
    """None stands for Unicode's default rules."""
    return TURKIC if language in _DOTLESS_I_LANGUAGES else None


def lower(text: str, rules: str | None) -> str:
    return (text.translate(_TO_LOWER) if rules == TURKIC else text).lower()


def upper(text: str, rules: str | None) -> str:
    return (text.translate(_TO_UPPER) if rules == TURKIC else text).upper()
