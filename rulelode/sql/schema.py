"""The statements that create the `lode` schema, bring an older one up to date, or read it as it is."""

import re
from collections import defaultdict

from rulelode import sql
from rulelode.sql.measures import COUNTS, WEIGHTS, measures_of

FORMAT_VERSION = 3
_NEW_TABLE = re.compile(r"^CREATE TABLE .*?;", re.M | re.S)
_NEW_COLUMN = re.compile(r"^ALTER TABLE (\S+) ADD COLUMN (\w+) (.+);", re.M)
_REMARK = re.compile(
    r'^CREATE OR REPLACE VIEW (?P<view>\S+) AS  -- (?P<about>.+)|(?P<column>[\w"]+),  -- (?P<meaning>.+)', re.M
)


def upgrade_script(version: int) -> str:
    """From a format, or from 0 for nothing, to today's. A new file takes the same steps as an old one."""
    views, comments, view = _views(), [], ""
    for remark in _REMARK.finditer(views):
        if remark["view"]:
            view = remark["view"]
            comments.append(f"COMMENT ON VIEW {view} IS {sql.text(remark['about'])};")
        else:
            comments.append(f"COMMENT ON COLUMN {view}.{remark['column']} IS {sql.text(remark['meaning'])};")
    stamp = f"CREATE OR REPLACE TABLE lode.format AS SELECT {FORMAT_VERSION} AS version;"
    return "\n".join([_steps(version), stamp, views, *comments])


def overlay_script(version: int) -> str:
    """Shows an attached file of an older format as an upgrade would leave it, from memory, and changes nothing in it.

    A later format only adds tables, which are then empty, and columns, which are then NULL.
    """
    steps, added = _steps(version), defaultdict(list)
    for table, column, kind in _NEW_COLUMN.findall(steps):
        added[table].append(f"CAST(NULL AS {kind}) AS {column}")
    return "\n".join(
        [
            "CREATE SCHEMA memory.lode; SET search_path = 'memory.lode,rulelode.lode';",
            *_NEW_TABLE.findall(steps),
            *(f"CREATE VIEW {name} AS SELECT *, {', '.join(own)} FROM rulelode.{name};" for name, own in added.items()),
            _views(),
            "SET search_path = 'rulelode.main,memory.lode,rulelode.lode';",
        ]
    )


def _steps(version: int) -> str:
    return "\n".join(sql.statement(f"store/format_{step}") for step in range(version + 1, FORMAT_VERSION + 1))


def _views() -> str:
    measures = measures_of(tuple(f"coalesce({weight}, {count})" for weight, count in zip(WEIGHTS, COUNTS, strict=True)))
    return sql.statement("store/views", **{name: f"nullif({text}, 'NaN')" for name, text in measures.items()})
