"""Which columns of a file or data frame hold the names of a model, and where each sample ends."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from derive.belief.inputs import as_array, counted
from derive.errors import InputError
from derive.model import Model
from derive.numeric.reading import bare, spellings
from derive.numeric.screen import Place
from derive.numeric.values import extents_of, size_of
from derive.printing import source
from derive.syntax.subscripts import without_index
from derive.terms import Sym, Term

# x1, x_1, x.1 or x[1], for an entry of a vector.
_ENTRY = re.compile(r"(.+?)[_. \[]?(\d+)\]?")


class Rows(NamedTuple):
    """Some rows of a table, by the names that the model has for its columns."""

    values: dict[str, Any]
    place: Place


class Columns:
    """Reads the columns for `symbols`, in any letter case. Those in `exact` are read only as spelled."""

    def __init__(self, model: Model, symbols: Collection[Sym], exact: Collection[Sym] = ()) -> None:
        self._model, self._exact = model, exact
        self._names = {name: symbol for symbol in symbols for name in spellings(symbol)}
        self._found: dict[str, list[int]] = {}
        # The columns that stand for no sample, complete once the table has been read.
        self.constants: dict[str, Any] = {}

    def _size(self, symbol: Sym) -> Term | None:
        """What counts the rows of a name that has one for each observation."""
        samples = [d.variable for d in self._model.samples if d.variable.shape and not d.index]
        whole = [extents_of(sample)[0] for sample in samples]
        own = extents_of(symbol)[:1]
        shared = own and own[0] in whole and not any(own[0] in extents_of(u) for u in self._model.unknowns)
        return size_of(self._model, symbol) or (own[0] if shared or symbol in samples else None)

    def _choose(self, header: Sequence[Any]) -> list[int]:
        cells = [bare(str(cell).strip().strip('"')) for cell in header]
        taken = {name for symbol in self._model.names for name in spellings(symbol)}
        bases = [without_index(cell, self._model.statements) for cell in cells]
        cells = [c if c in taken or base in cells else base for c, base in zip(cells, bases, strict=True)]
        self._found = {}
        for folded in (str, str.casefold):
            for name, symbol in self._names.items():
                if any(self._names[other] is symbol for other in self._found):
                    continue
                free = [(k, folded(c)) for k, c in enumerate(cells) if c == name or c not in taken]
                whole = [(0, k) for k, cell in free if cell == folded(name)]
                entries = [(_ENTRY.fullmatch(cell), k) for k, cell in free if symbol.shape]
                found = whole or sorted((int(m[2]), k) for m, k in entries if m and m[1] == folded(name))
                if found and (folded is str or symbol not in self._exact):
                    if [number - found[0][0] for number, _ in found] != list(range(len(found))):
                        raise InputError(f"the table has two columns for {name}, or lacks one of its entries")
                    self._found[name] = [k for _, k in found]
        varying = any(self._size(self._names[n]) or self._names[n] in self._model.data for n in self._found)
        return [k for positions in self._found.values() for k in positions] if varying else []

    def _gathered(self, columns: Any) -> dict[str, Any]:
        found = {}
        for name, positions in self._found.items():
            symbol, first = self._names[name], columns[positions[0]]
            wide = len(extents_of(symbol)) + bool(size_of(self._model, symbol)) > first.ndim
            several = wide or len(positions) > 1
            found[name] = np.stack([columns[k] for k in positions], axis=1) if several else first
        return found

    def read(self, data: Any) -> Iterator[Rows]:
        """`data` is a path, a data frame, or a mapping from names to columns."""
        wanted = " or ".join(source(symbol) for symbol in self._model.data)
        if isinstance(data, str | os.PathLike):
            yield from self._from_file(data, wanted)
            return
        header = list(data) if isinstance(data, Mapping) else None
        for attribute in ("columns", "column_names"):
            with suppress(AttributeError):
                header = list(getattr(data, attribute))
        if header is None:
            raise InputError(
                f"data must be a file, a data frame or a mapping; name a list, as in {wanted}=[...]"
            )
        if not (chosen := self._choose(header)):
            raise InputError(
                f"the table has no column named {wanted}; it has {', '.join(map(str, header[:20]))}"
            )
        columns = {k: np.atleast_1d(as_array(data[header[k]], str(header[k]))) for k in chosen}
        yield Rows(self._samples(self._gathered(columns), counted), counted)

    def _samples(self, columns: dict[str, Any], place: Place) -> dict[str, Any]:
        """The columns with a row for each observation. The others are noted as constants."""
        for name in [name for name in columns if not self._size(self._names[name])]:
            symbol, column = self._names[name], columns.pop(name)
            filled = np.flatnonzero(~_empty(column))
            if symbol.shape or symbol in self._model.data:
                column = column[: filled.max(initial=-1) + 1]
                self.constants[name] = np.concatenate([self.constants.get(name, column[:0]), column])
            elif len(filled):
                differs = column[filled] != self.constants.setdefault(name, column[filled[0]])
                if differs.any():
                    raise InputError(
                        f"{place(name, int(filled[np.argmax(differs)]))} differs from the rows above, but "
                        f"{name} is one number in the model; write {name}[i] if it varies"
                    )
        return columns

    def _from_file(self, path: str | os.PathLike[str], wanted: str) -> Iterator[Rows]:
        from derive.belief.tables import read_table

        def place(rows: Any, name: str, position: int) -> str:
            return f"{path}, row {rows[position]}: {name}"

        # Where two samples stand side by side, the shorter may end in empty cells.
        ended: dict[Term | None, str] = {}
        count = 0
        for rows, block in read_table(path, self._choose, wanted):
            at, count = partial(place, rows), count + len(rows)
            columns = self._samples(self._gathered(block), at)
            sizes = {name: self._size(self._names[name]) for name in columns}
            empty = {name: _empty(column) for name, column in columns.items()}
            for size in dict.fromkeys(sizes.values()):
                own = [name for name in columns if sizes[name] is size]
                absent = np.all([empty[name] for name in own], axis=0)
                end = len(rows)
                if size in ended or absent.any():
                    end = 0 if size in ended else int(np.argmax(absent))
                    ended.setdefault(size, at(own[0], end) if len(rows) else "")
                    if not absent[end:].all() or np.all(list(empty.values()), axis=0)[end:].any():
                        raise InputError(f"{ended[size]} is missing")
                if end:
                    yield Rows({name: columns[name][:end] for name in own}, at)
        if not count:
            raise InputError(f"{path} has a header but no rows")


def _empty(column: Any) -> Any:
    return np.isnan(column).all(axis=tuple(range(1, column.ndim)))
