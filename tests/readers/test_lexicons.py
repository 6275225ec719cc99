import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertql.common.errors import BertqlError
from bertql.readers.lexicons import read_lexicon
from bertql.readers.paths import find_files


def read(folder, text):
    (folder / "lexicon.tsv").write_bytes(text.encode())
    return read_lexicon(find_files(str(folder / "lexicon.tsv")))


@pytest.mark.parametrize(
    "text",
    [
        "Blå\t/bloː/\nbad\t/bɑː/, /bɑːd/\n",
        "Bla\u030a\tb l oː\r\nbad\tb ɑː\r\nbad\tb ɑː d\r\nbad\tb ɑ d\r\n",
        "# my lexicon\nword\tIPA\nBlå\t[blo]\n\nbad\t[bɑ] [bɑd]\n",
        "pos\tipa\tword\nA\tblo\tBlå\nN\tbɑ,bɑd\tbad\n",
        'Blå,/blo/\nbad,"/bɑ/, /bɑd/"\n',
        "Blå /blo/\nbad /bɑ/\nbad /bɑd/\n",
    ],
)
def test_layouts(tmp_path, text):
    assert read(tmp_path, text) == {"Blå": [("b", "l", "o")], "bad": [("b", "ɑ"), ("b", "ɑ", "d")]}


@pytest.mark.parametrize(
    ("unspaced", "spaced", "phonemes"),
    [
        ("/ˈkʰɑt.n̩/", "kʰ ɑ t n̩", "kʰ ɑ t n̩"),
        ("/t͡ʃʰaɪ̯/", "t͡ʃʰ a ɪ̯", "t͡ʃʰ a ɪ̯"),
        ("/²çôːˌgə/", "ç ò ɡ ə˥˩", "ç o ɡ ə"),
        ("/bɔ̃ ʔõ/", "b ɔ̃ ʔ õ", "b ɔ̃ ʔ õ"),
        ("/ⁿda(n)/", "ⁿd aˑ nː", "ⁿd a n"),
    ],
)
def test_spaced_and_unspaced_agree(tmp_path, unspaced, spaced, phonemes):
    expected = [tuple(phonemes.split())]
    assert read(tmp_path, f"av og til\t{unspaced}\nnull\t{spaced}\n") == {"av og til": expected, "null": expected}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no entries"),
        ("katt\t/kɑt/\nhund\n", "line 2: .* has 1 column"),
        ("katt\t/kɑt/\nhund\t\n", "line 2: the pronunciation is missing"),
        ("katt\t/kɑt/\nhund\t//\n", 'line 2: "//" is not IPA'),
        ("cat\tK AE1 T\n", "line 1: .* is not IPA"),
        ("/kɑt/\tkatt\n", "line 1: .* has IPA where the word belongs"),
        ("katt\tnoun\tkɑt\nblå\tadj\tblo\n", "one column of words and one of IPA"),
    ],
)
def test_errors_name_file_line_and_cause(tmp_path, text, message):
    with pytest.raises(BertqlError, match=f"^lexicon.tsv.*{message}"):
        read(tmp_path, text)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text() | st.lists(st.sampled_from([*"\n\t\t ,/ːʰ\u0361ɑk1", "word", "ipa"]), max_size=20).map("".join))
def test_any_text_gives_a_lexicon_or_an_error(tmp_path_factory, text):
    try:
        lexicon = read(tmp_path_factory.getbasetemp(), text)
    except BertqlError as error:
        assert error.hint
    else:
        assert lexicon and all(word and all(pronunciations) for word, pronunciations in lexicon.items())
