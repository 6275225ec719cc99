"""What a file is called, and what is said when its bytes are not text."""

import struct
import traceback
import zipfile
from compression import zstd

import fsspec
import pytest
from reading import read, texts, write

from bertql import BertqlError
from bertql.common.text import without_secrets
from bertql.readers.paths import find_files

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("reviews", "more.zip/neg/1.txt neg/1.txt pos/1.txt"),
        ("reviews/*/1.txt", "neg/1.txt pos/1.txt"),
        ("reviews/pos/*.txt", "1.txt"),
        ("reviews/pos/1.txt", "1.txt"),
        ("reviews/more.zip", "neg/1.txt"),
    ],
)
def test_a_file_is_named_by_its_path_below_the_folder(tmp_path, pattern, names):
    write("reviews/pos/1.txt", "a")
    write("reviews/neg/1.txt", "b")
    with zipfile.ZipFile("reviews/more.zip", "w") as archive:
        archive.writestr("neg/1.txt", "c")
    for path in (pattern, str(tmp_path / pattern)):
        assert [context.document.columns["file"] for context in read(path)] == names.split()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://ann:p@ss/w@example.org/a.txt?token=a/b&c=d", "https://example.org/a.txt"),
        ("404, url='https://token@example.org/a?secret'", "404, url='https://example.org/a'"),
        ("zip://a.txt::ftp://ann:pw@example.org/a.zip", "zip://a.txt::ftp://example.org/a.zip"),
        ("hf://datasets/ann/set@main/a.txt", None),
        ("http://localhost:80/a@b.txt", None),
        ("Why? Mail ann@example.org", None),
    ],
)
def test_an_address_is_shown_without_its_secrets(text, shown):
    assert without_secrets(text) == (shown or text)


@pytest.mark.parametrize("failing", [None, "isfile", "_open"])
def test_secrets_reach_no_name_or_error(tmp_path, monkeypatch, failing):
    url = f"memory://ann:secret@{tmp_path.name}/a.csv?key=secret/secret"
    with fsspec.open(url, "wb") as stream:
        stream.write(b"id,text\n1,a\n")
    assert texts(url) == ["a"] and "secret" not in repr(find_files(url)).replace(tmp_path.name, "")

    def fail(*_, **__):
        raise ValueError(f"403 for {url}")

    if failing:
        monkeypatch.setattr(fsspec.get_filesystem_class("memory"), failing, fail)
    wanted = url if failing else url.replace("a.csv", "b.csv")
    with pytest.raises(BertqlError) as caught:
        read(wanted)
    assert ":secret" not in (shown := "".join(traceback.format_exception(caught.value))) and "=secret" not in shown


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("content", "message", "harmful"),
    [
        ("text\nblå\n".encode() + b"ok\xff\n", 'line 3: not UTF-8 text, at "ok\ufffd"\n.*Mend', 'ENCODING "'),
        ("text\n“blå”\n".encode("cp1252"), 'line 2: not UTF-8 text.*\n.*ENCODING "cp1252"', "latin-1"),
        ("text\nblå\n".encode("utf-16"), 'ENCODING "utf-16"', "cp1252"),
        ("text\nblue\n".encode("utf-16-le"), 'line 1: a zero byte.*\n.*ENCODING "utf-16-le"', "cp1252"),
        (b'{"text": 1}\nb\0\n', "line 2: a zero byte", "ENCODING"),
    ],
)
def test_a_bad_byte_gets_its_line_and_a_safe_remedy(name, content, message, harmful):
    with pytest.raises(BertqlError, match=message) as caught:
        read(write(name, content))
    assert harmful not in caught.value.hint


def test_a_corrupt_zstd_file():
    assert texts(write("a.txt.zst", zstd.compress(b"We ate."))) == ["We ate."]
    with pytest.raises(BertqlError, match=r"cannot read a\.txt\.zst"):
        read(write("a.txt.zst", b"not compressed at all"))


@pytest.mark.parametrize(("flags", "method", "cause"), [(1, 0, "it has a password"), (0, 9, "method is not supported")])
def test_a_zip_archive_that_cannot_be_unpacked(tmp_path, flags, method, cause):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.txt", "We ate.")
    content = bytearray((tmp_path / "a.zip").read_bytes())
    struct.pack_into("<HH", content, content.index(b"PK\1\2") + 8, flags, method)
    with pytest.raises(BertqlError, match=f"cannot read a.txt in a.zip.*{cause}\n.*Unpack"):
        read(write("a.zip", content))
