import pytest

from bertql.readers.analogies import read_analogies
from bertql.readers.paths import find_files


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c,d\n: letters,,,\na1,b,c,d\n",
        "sep=;\r\n: letters;;;\r\na1;b;c;d\r\n",
        "target,word1,word2,word3,note\n: letters\nd,a1,b,c,x\n",
    ],
)
def test_sections_may_have_a_header_or_a_separator_above_them(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    rows = read_analogies(find_files(str(tmp_path / "a.csv"))).to_pylist()
    assert rows == [{"section": "letters", "a": "a1", "b": "b", "c": "c", "expected": "d"}]
