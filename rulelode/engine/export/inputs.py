"""A model's columns and items in SQL, with the meaning that they have in Python."""

import re

from rulelode.engine.export.dialects import Dialect
from rulelode.engine.items import spelling
from rulelode.engine.items.columns import Column, Item

_EXACT_INTEGERS = 2**53


def input_of(column: Column, tested: set[str], dialect: Dialect) -> str:
    """The source's column, read as its stored kind. `tested` are the categories that rules name."""
    own = f"source.{dialect.identifier(column.name)}"
    as_text = f"CAST({{}} AS {dialect.text_type})"
    if column.kind == "basket":
        return own
    if column.kind == "date":
        moment = dialect.timestamptz if column.value_type == "timestamptz" else dialect.timestamp
        return f"CAST({moment.format(own)} AS {dialect.double_type})"
    if _is_numeric(column):
        is_narrow = column.kind == "category" and column.value_type == "float" and dialect.whole_row is not None
        return dialect.number.format(as_text.format(own) if is_narrow else own)  # a FLOAT's 0.1 is the category 0.1
    others = {other: category for category in sorted(tested) for other in _spellings(column, category, dialect)}
    known = set(column.categories)
    cases = "".join(f" WHEN {dialect.text(a)} THEN {dialect.text(b)}" for a, b in others.items() if a not in known)
    return f"CASE {as_text.format(own)}{cases} ELSE {as_text.format(own)} END" if cases else as_text.format(own)


def condition(column: Column, item: Item, dialect: Dialect) -> str:
    """True for the rows that meet the item, and otherwise false or NULL."""
    name = dialect.identifier(column.name)
    if column.kind == "basket":
        contains = dialect.contains.format(list=name, item=dialect.text(item.values[0]))
        return contains if item.operator == "in" else f"NOT COALESCE({contains}, FALSE)"
    if item.operator == "missing":
        return f"{name} IS NULL"
    if item.operator != "range":
        values = [dialect.cut(float(value)) if _is_numeric(column) else dialect.text(value) for value in item.values]
        if len(values) > 1:
            return f"{name} {item.operator.upper()} ({', '.join(values)})"
        return f"{name} {'=' if item.operator == 'in' else '<>'} {values[0]}"
    tests = [
        f"{name} {sign} {dialect.cut(cut)}" + (f" /* {spelling.bound(column, cut)} */" if column.kind == "date" else "")
        for sign, cut in ((">", item.lower), ("<=", item.upper))
        if cut is not None
    ]
    return " AND ".join(tests) or f"{name} IS NOT NULL"


def label_of(target: Column, label: str, dialect: Dialect) -> str:
    """A class, in the target's own type."""
    if target.value_type in ("integer", "boolean"):
        return label.upper()
    if target.value_type == "float":
        return f"CAST({dialect.cut(float(label))} AS {dialect.double_type})"
    return dialect.date.format(dialect.text(label)) if target.value_type == "date" else dialect.text(label)


def _is_numeric(column: Column) -> bool:
    if column.kind != "category" or column.value_type != "integer":
        return column.kind == "number" or column.value_type == "float"
    return all(abs(int(category)) < _EXACT_INTEGERS for category in column.categories)


def _spellings(column: Column, category: str, dialect: Dialect) -> tuple[str, ...]:
    """How an engine may spell a value that Python takes for this category."""
    truths = column.slots_of_labels(["true", "false"], "boolean").tolist()
    for slot, texts in zip(truths, (dialect.true_texts, dialect.false_texts), strict=False):
        if column.categories[slot : slot + 1] == (category,):
            return texts if category.lower() in ("true", "false") else texts[:3]
    if re.fullmatch(r"\d\d:\d\d:\d\d", category):
        return (f"{category}.000000",)
    if column.value_type.startswith("timestamp"):
        whole, _, fraction = category.partition("+")[0].partition(".")
        short = f"{whole}.{fraction}".rstrip("0").rstrip(".")
        return short, f"{short}+00", f"{whole}+00:00"
    digits = re.fullmatch(r"(-?\d+)(\.0+)?", category)
    return (digits[1], f"{digits[1]}.0") if digits else ()
