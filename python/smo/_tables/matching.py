"""Finding a model's columns, and its target, in a table of new rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from smo._tables.column import Column
from smo._tables.readings import Reading
from smo._tables.sources import is_path, table_of
from smo._tables.table import Table, header_names, is_unnamed, listed
from smo._types import Data, Floats

#: A target's name and its place among all columns, or None if it was not one of them.
Target: TypeAlias = tuple[Hashable, int] | None


@dataclass(frozen=True)
class Schema:
    """The columns that a model was trained on."""

    names: Sequence[Hashable]
    by_name: bool  #: Otherwise they had no names of their own.
    target: Target = None

    @property
    def header(self) -> list[Hashable]:
        return header_names(self.names) if self.by_name else []

    def table_of(self, X: Data) -> Table:
        return table_of(X, known=self.header if is_path(X) else None)

    def match(self, table: Table) -> tuple[dict[Hashable, Column], Column | None]:
        """The features that the table has, by the model's names, and its target if it has that."""
        wanted = [*self.names, *(self.target or ())[:1]]
        if table.named and (self.by_name or self._has_numbered(table, wanted)):
            found = table.find(wanted)
            target = found.pop(self.target[0], None) if self.target else None
            if found:
                return found, target
            if self.header:
                raise ValueError(
                    f"X has none of the model's columns, such as {self.names[0]!r}; its columns "
                    f"are {listed(table.columns)}."
                    + " If those are a sample, say so (header= or --header)."
                    * table.source.is_file
                )
        return self._by_position(table)

    def _has_numbered(self, table: Table, wanted: list[Hashable]) -> bool:
        """Whether it uses the names "1", "2", ... that a file without a header was given."""
        are_text = all(isinstance(name, str) for name in wanted)
        return are_text and set(self.names) <= set(table.columns) <= set(wanted)

    def _by_position(self, table: Table) -> tuple[dict[Hashable, Column], Column | None]:
        names, width, spare = table.columns, len(self.names), len(table.spare_columns())
        if table.named and len(names) - spare > width and is_unnamed(names[0]):
            if self.target and len(names) - spare == width + 1:
                raise ValueError(
                    "The first column has no name, so it may be row numbers or one of the model's "
                    "columns; remove it, or give it a name."
                )
            names = names[1:]  # The row numbers that pandas and R write.
        while spare and len(names) > width + 1:
            names, spare = names[:-1], spare - 1
        target = None
        if len(names) == width + 1 and (self.target or table.source.is_file):
            place = self.target[1] if self.target else width
            if spare and place < width:
                raise ValueError(
                    "The last column is empty, so the target may be there or not; give the table "
                    "a header, or remove the separator that ends its lines."
                )
            target = table[names.pop(place)]
        if len(names) != width:
            raise ValueError(f"X has {len(names)} columns, but the model takes {width}.")
        return {name: table[own] for name, own in zip(self.names, names, strict=True)}, target


def column_in(columns: dict[Hashable, Column], name: Hashable) -> Column:
    if name not in columns:
        raise ValueError(f"X lacks the column {name!r}, which the model uses.")
    return columns[name]


def as_matrix(columns: dict[Hashable, Column], names: Sequence[Hashable]) -> Floats:
    """For a model that was trained on numbers, and has no readings of its own."""
    return np.column_stack([Reading(None).values(column_in(columns, name)) for name in names])
