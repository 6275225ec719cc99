"""The %%bertql cell magic. Only `%load_ext bertql` imports this, so IPython is no dependency."""

from pathlib import Path
from typing import Any

from IPython.core.magic import Magics, cell_magic, magics_class
from IPython.core.magic_arguments import argument, magic_arguments, parse_argstring
from IPython.display import display

from bertql.api.connection import Connection, connect
from bertql.common.errors import BertqlError, Span
from bertql.common.text import listed
from bertql.language.scanner import scan
from bertql.render.display import show_chart


@magics_class
class BertqlMagics(Magics):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self._variables: dict[str, Any] = shell.user_ns
        self._opened: dict[str, Connection] = {}  # by the folder that a cell named
        self._default: Connection | None = None

    @magic_arguments()
    @argument("store", nargs="?", help="a variable that holds a connection, or a store's folder")
    @argument("-o", "--output", metavar="VARIABLE", help="keep the last result in this variable")
    @cell_magic
    def bertql(self, line: str, cell: str) -> None:
        """Run the cell's statements, and show their results and figures. $name is the notebook's variable."""
        arguments = parse_argstring(self.bertql, line)
        if arguments.output is not None and not arguments.output.isidentifier():
            raise BertqlError(f"{arguments.output} cannot name a variable", "Write, say: %%bertql -o scores")
        connection = self._named(arguments.store.strip("\"'")) if arguments.store else self._only_connection()
        result = None
        for outcome in connection.run(cell, _parameters(cell, self._variables)):
            if outcome.result is not None:
                result = outcome.result
                if outcome.shown:
                    display(result)
            if outcome.drawing is not None:
                show_chart(outcome.drawing)
        if arguments.output:
            self._variables[arguments.output] = result

    def _connections(self) -> dict[Connection, str]:
        """Each with a way to name it. IPython keeps old outputs in variables that start with an underscore."""
        named = [*self._opened.items(), *(item for item in self._variables.items() if not item[0].startswith("_"))]
        return {value: name for name, value in named if isinstance(value, Connection)}

    def _named(self, name: str) -> Connection:
        if isinstance(variable := self._variables.get(name), Connection):
            return variable
        folder = Path(name).expanduser().resolve()
        if name.isidentifier() and not folder.is_dir():
            hint = f"Open one with {name} = bertql.connect(…). For a new store in that folder, write ./{name}"
            raise BertqlError(f"{name} is neither a connection nor a folder", hint)
        for connection in filter(None, [*self._connections(), self._default]):
            if connection.path.resolve() == folder:
                return connection
        self._opened[name] = connect(folder)
        return self._opened[name]

    def _only_connection(self) -> Connection:
        """Among several, a guess could write to the wrong store."""
        connections = self._connections()
        if len(connections) > 1:
            names = list(connections.values())
            raise BertqlError(f"the notebook has the connections {listed(names)}", f"Name one: %%bertql {names[0]}")
        if connections:
            return next(iter(connections))
        self._default = self._default or connect()
        return self._default


def _parameters(cell: str, variables: dict[str, Any]) -> dict[str, Any]:
    """The variables that the cell names, and no others."""
    try:
        spans = {token.text[1:]: token.span for token in scan(cell) if token.kind == "parameter"}
        _check_names(spans, variables)
    except BertqlError as error:
        error.script = cell
        raise
    return {name: variables[name] for name in spans}


def _check_names(spans: dict[str, Span], variables: dict[str, Any]) -> None:
    spellings: dict[str, str] = {}
    for name, span in spans.items():
        if name not in variables:
            raise BertqlError(f"${name} has no value", f"Assign the variable {name} in a Python cell first.", span)
        if (other := spellings.setdefault(name.lower(), name)) != name:
            raise BertqlError(f"${other} and ${name} are one parameter, as case is ignored", "Rename a variable.", span)
