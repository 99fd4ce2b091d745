"""Items and classes in SQL, over the values that `inputs` has read."""

from rulelode.engine.data.items import calendar, spelling
from rulelode.engine.data.items.columns import Column, Item
from rulelode.engine.dialects.dialects import Dialect
from rulelode.engine.dialects.inputs import is_read_as_number, value_name


def condition(column: Column, item: Item, dialect: Dialect) -> str:
    """True for the rows that meet the item, and otherwise false or NULL."""
    name = value_name(column, item.column_id, dialect)
    if column.kind == "basket":
        (label,) = item.values
        is_whole = column.value_type in ("integer", "float") and label.lstrip("-").isdecimal()
        spellings = [label, f"{label}.0"] if is_whole else [label]  # as a list of floats prints it
        contains = f"({' OR '.join(dialect.contains.format(list=name, item=dialect.text(own)) for own in spellings)})"
        return contains if item.operator == "in" else f"NOT COALESCE({contains}, FALSE)"
    if item.operator == "missing":
        return f"{name} IS NULL"
    if item.values:
        if column.is_calendar:
            values = list(map(str, calendar.numbers_of(item.values, column.kind)))
        else:
            values = [
                dialect.cut(float(own)) if is_read_as_number(column) else dialect.text(own) for own in item.values
            ]
        if len(values) > 1:
            return f"{name} {item.operator.upper()} ({', '.join(values)})"
        return f"{name} {'=' if item.operator == 'in' else '<>'} {values[0]}"
    tests = [
        f"{name} {sign} {dialect.cut(cut)}" + (f" /* {spelling.bound(column, cut)} */" if column.kind == "date" else "")
        for sign, cut in spelling.comparisons(column, item)
    ]
    return " AND ".join(tests) or f"{name} IS NOT NULL"


def label_of(target: Column, label: str, dialect: Dialect) -> str:
    """A class, in the target's own type."""
    if target.value_type in ("integer", "boolean"):
        return label.upper()
    if target.value_type == "float":
        return f"CAST({dialect.cut(float(label))} AS {dialect.double_type})"
    return dialect.date.format(dialect.text(label)) if target.value_type == "date" else dialect.text(label)
