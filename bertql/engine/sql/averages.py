"""DuckDB sums a condition, but does not average one, and `avg(good < bad)` is how an accuracy is written."""

from bertql.language.scanner import scan


def averaging_conditions(sql: str) -> str:
    """The SQL with the argument of each avg() cast to a number."""
    tokens, insertions = list(scan(sql)), []
    is_average: list[bool] = []  # for each open parenthesis
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        if token.text == "(" and after:
            is_average.append(before is not None and before.key in ("AVG", "MEAN") and after.text != ")")
            if is_average[-1]:
                insertions.append((after.end if after.key in ("DISTINCT", "ALL") else token.end, " ("))
        elif token.text == ")" and is_average.pop():
            insertions.append((token.start, ")::DOUBLE"))
    for place, text in reversed(insertions):
        sql = sql[:place] + text + sql[place:]
    return sql
