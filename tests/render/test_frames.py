import pandas as pd
import pyarrow as pa


def test_a_data_frame_goes_in_and_comes_back(db):
    frame = pd.DataFrame({"word": ["cake", "dog", None], "kind": pd.Categorical(["a", "b", "a"]), "score": [1.5, 2, 3]})
    db.register("mine", frame.iloc[[2, 0, 1]])
    assert db.query("FROM mine ORDER BY score").df().equals(frame.astype({"kind": frame["word"].dtype}))
    db.register("mine", frame.dropna().set_index("word"))
    assert set(db.query("VECTORS (en WHERE word IN (SELECT word FROM mine))")["word"]) == {"cake", "dog"}


def test_a_result_is_a_table_for_register_and_for_arrow(db):
    result = db.query('NEAREST no TO en:"cake"')
    db.register("near", result)
    assert db.query("FROM near").arrow().equals(pa.table(result))


def test_decimals_of_any_size_become_numpy_numbers(db):
    frame = db.query("SELECT sum(2) AS total, 1.5 AS half, (2 ** 100)::HUGEINT AS huge").df()
    assert frame.dtypes.tolist() == ["int64", "float64", "float64"]
    assert frame.iloc[0].tolist() == [2, 1.5, 2.0**100]
