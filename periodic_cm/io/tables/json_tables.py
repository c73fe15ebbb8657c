"""JSON tables. The rows of a long list are decoded one at a time, so a Matbench file need not fit in memory."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TextIO

from ..structures.json_structures import is_structure
from ..text import MAX_PIECE_CHARACTERS, InputError, check_length
from .columns import is_usual

READ_AHEAD = 2**20
_TOKEN = re.compile(r"\S")
_decode = json.JSONDecoder().raw_decode


class _Scanner:
    """Walks the outer brackets of a document; the standard library decodes the values inside."""

    def __init__(self, stream: TextIO) -> None:
        self.stream, self.text, self.at, self.passed = stream, "", 0, 0

    def _read_more(self) -> bool:
        held = len(self.text) - self.at
        check_length(held, MAX_PIECE_CHARACTERS - 1)
        if more := self.stream.read(max(READ_AHEAD, held)):
            self.text, self.at, self.passed = self.text[self.at :] + more, 0, self.passed + self.at
        return bool(more)

    def fault(self, message: str, at: int) -> InputError:
        hint = "; is the file cut short?" if at >= len(self.text) - 16 or message.startswith("Unterminated") else ""
        return InputError(f"not valid JSON: {message} (character {self.passed + at + 1:,}){hint}")

    def peek(self) -> str:
        while not (token := _TOKEN.search(self.text, self.at)):
            self.at = len(self.text)
            if not self._read_more():
                return ""
        self.at = token.start()
        return token[0]

    def take(self, expected: str) -> str:
        if not (mark := self.peek()) or mark not in expected:
            raise self.fault(f"expecting {' or '.join(expected)}", self.at)
        self.at += 1
        return mark

    def value(self) -> Any:
        self.peek()
        while True:
            # Near the end of what has been read, a number may go on and a fault may be only the cut.
            near_end = len(self.text) - 16
            try:
                value, end = _decode(self.text, self.at)
                if end < near_end or not self._read_more():
                    self.at = end
                    return value
            except json.JSONDecodeError as error:
                if not ((error.pos >= near_end or error.msg.startswith("Unterminated")) and self._read_more()):
                    raise self.fault(error.msg, error.pos) from None

    def members(self, brackets: str) -> Iterator[None]:
        """Stop before each member of a list or an object, for the caller to read it."""
        self.take(brackets[0])
        mark = self.take(brackets[1]) if self.peek() == brackets[1] else ","
        while mark == ",":
            yield
            mark = self.take("," + brackets[1])

    def rows(self, rest: Iterable[object] = ()) -> Iterator[Any]:
        """Yield a list's values, then check that ``rest`` finishes the document."""
        for _ in self.members("[]"):
            yield self.value()
        for _ in rest:
            self.key()
            self.value()
        if self.peek():
            raise self.fault("more text follows the table", self.at)

    def key(self) -> str:
        name = str(self.value())
        self.take(":")
        return name


def load_document(stream: TextIO) -> Any:
    """Decode a file. A table's list of rows comes as an iterator, as do several objects in a row."""
    scanner = _Scanner(stream)
    if scanner.peek() == "[":
        return scanner.rows()
    document: dict[str, Any] = {}
    members = scanner.members("{}")
    for _ in members:
        name = scanner.key()
        if name == "data" and scanner.peek() == "[" and ({"index", "columns"} <= set(document) or "schema" in document):
            return document | {"data": scanner.rows(members)}
        document[name] = scanner.value()
    return chain([document], (scanner.value() for _ in iter(scanner.peek, ""))) if scanner.peek() else document


def json_records(data: Any) -> Iterable[Any]:
    """Return the rows of a document, in any of the layouts that pandas, matminer, Matbench and OPTIMADE write."""
    if not isinstance(data, dict):
        return data
    if isinstance(data.get("data"), list | Iterator):
        if "columns" not in data:
            return data["data"]
        names = list(map(str, data["columns"]))
        if len(set(names)) < len(names):
            raise InputError("two columns have the same name; rename one")
        rows = (dict(zip(names, row, strict=True)) for row in data["data"])
        if "index" not in data:
            return rows
        return ({"index": index} | row for index, row in zip(data["index"], rows, strict=True))
    if is_structure(data.get("data")):  # OPTIMADE's answer for one id
        return [data["data"]]
    if is_structure(data) or is_structure(data.get("structure") or data.get("atoms")):
        return [data]
    if data and all(isinstance(column, list) for column in data.values()) and any(map(is_usual, data)):
        return (dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True))
    if not all(isinstance(value, dict) for value in data.values()):
        return [data]
    if all(map(is_structure, data.values())):
        return ({"id": name, "structure": structure} for name, structure in data.items())
    if any(map(is_usual, data)):  # by column
        indices = dict.fromkeys(chain.from_iterable(data.values()))
        return ({"index": index} | {name: column.get(index) for name, column in data.items()} for index in indices)
    return ({"index": index} | row for index, row in data.items())
