"""One notebook, run once in a real kernel. It is one test, so that parallel runs do not each start a kernel."""

import base64
import re

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

CELLS = {
    "light": "import bertql, sys\nprint({'IPython', 'pyarrow', 'duckdb', 'torch'} & set(sys.modules))",
    "load": "%load_ext bertql",
    "default store": "%%bertql\nSELECT count(*) AS contexts FROM en.contexts",
    "connect": "db = bertql.connect('store')\ndb.register('mine', {'text': ['<b>$1 & $2</b>']})\nword, top = 'cake', 2",
    "only connection": "%%bertql\nFROM mine",
    "several statements": """%%bertql -o near
        SELECT 'costs $nothing' AS hidden INTO "out.csv";
        SELECT $word AS word;
        NEAREST no TO en:$word TOP $top PLOT""",
    "kept": "print(near.df()['query'].tolist())",
    "query": "found = db.query('NEAREST en.tokens TO en:$w TOP 3', w='bank')\nfound",
    "shown later": "found",
    "plot": "found.plot()",
    "PLOT": "db.query('PLOT _ similarity BY rank')",
    "progress": "bertql.common.progress.NOTEBOOK_SECONDS = 0\ndb.query('SIMILARITY en, no SAMPLE 5');",
    "query error": "db.query('NEAREST no TO en:\"kaek\"')",
    "magic error": "%%bertql\nSELECT 1;\nASSERT (SELECT false) 'too low';\nSELECT 2",
    "no variable": "%%bertql\nSELECT $missing",
    "one parameter": "Word = 1\nget_ipython().run_cell_magic('bertql', '', 'SELECT $word, $Word')",
    "folder": "%%bertql './other store'\nCREATE TEMP TABLE t AS SELECT 7 AS seven",
    "folder again": "%%bertql './other store'\nFROM t",
    "which": "%%bertql\nSELECT 1",
    "named": "%%bertql db\nFROM mine",
    "misspelt": "%%bertql bd\nSELECT 1",
    "pyplot": "import matplotlib.pyplot as plt\nplt.close(plt.figure())",
    "plot after pyplot": "found.plot()",
    "PLOT after pyplot": "%%bertql db\nPLOT (SELECT 1 AS x, 2 AS y) y BY x",
}
ERRORS = {
    "query error": r'BertqlError: "kaek" is not in the vocabulary.*\n  NEAREST no TO en:"kaek"\n +\^+\n.*',
    "magic error": r"AssertionFailed: assertion failed: too low\n  line 2: ASSERT .*\n.*\n.*",
    "no variable": r"BertqlError: \$missing has no value\n  SELECT \$missing\n.*\n.*variable missing.*",
    "one parameter": r"BertqlError: \$word and \$Word are one parameter.*\n.*\n.*\n.*",
    "which": r"BertqlError: the notebook has the connections ./other store and db\n.*",
    "misspelt": r"BertqlError: bd is neither a connection nor a folder\n.*",
}


class Client(NotebookClient):
    """Also keeps the updates that a later one overwrites."""

    def process_message(self, message, cell, cell_index):
        if message["msg_type"] == "update_display_data":
            cell.metadata.setdefault("updates", []).append(message["content"]["data"]["text/html"])
        return super().process_message(message, cell, cell_index)


def shown(cell, kind="text/html"):
    return [output.data[kind] for output in cell.outputs if output.get("data", {}).get(kind)]


def test_a_notebook(store_copy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BERTQL_STORE", str(store_copy))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in CELLS.values()])
    Client(notebook, AsyncKernelManager(ip="127.0.0.1"), allow_errors=True, timeout=300).execute(cleanup_kc=True)
    cells = dict(zip(CELLS, notebook.cells, strict=True))

    def by_cell(kind):
        return {name: output for name, cell in cells.items() for output in cell.outputs if output.output_type == kind}

    errors = {name: "\n".join(error.traceback) for name, error in by_cell("error").items()}
    assert errors.keys() == ERRORS.keys(), errors
    for name, pattern in ERRORS.items():
        assert re.fullmatch(pattern, errors[name]), errors[name]
    assert len(shown(cells["magic error"])) == 1
    printed = {name: stream.text for name, stream in by_cell("stream").items()}
    assert printed == {"light": "{'IPython'}\n", "kept": "['cake', 'cake']\n"}

    assert ">380<" in shown(cells["default store"])[0]
    assert "&lt;b&gt;$1 &amp; $2&lt;/b&gt;" in shown(cells["only connection"])[0]
    assert shown(cells["named"]) == shown(cells["only connection"])
    assert ">7<" in shown(cells["folder again"])[0]
    tables = [html for html in shown(cells["several statements"]) if "<table>" in html]
    assert [table.count("<tr") for table in tables] == [2, 3]
    for name in ("query", "shown later"):
        html = "".join(shown(cells[name]))
        assert (html.count("<mark>"), html.count("metric cosine")) == (3, 1)

    images = {name: shown(cell, "image/png") for name, cell in cells.items() if shown(cell, "image/png")}
    assert list(images) == ["several statements", "plot", "PLOT", "plot after pyplot", "PLOT after pyplot"]
    assert all(len(pngs) == 1 and base64.b64decode(pngs[0]).startswith(b"\x89PNG") for pngs in images.values())

    shares = re.findall(r'<progress value="([\d.]+)"', "".join(cells["progress"].metadata.updates))
    assert [float(share) for share in shares] == [0.2, 0.4, 0.6, 0.8, 1]
    assert not shown(cells["progress"])
