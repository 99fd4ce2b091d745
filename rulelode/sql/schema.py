"""The statements that create the `lode` schema, or bring an older one up to date."""

import re

from rulelode import sql
from rulelode.sql.measures import COUNTS, WEIGHTS, measures_of

FORMAT_VERSION = 2

_REMARK = re.compile(
    r'^CREATE OR REPLACE VIEW (?P<view>\S+) AS  -- (?P<about>.+)|(?P<column>[\w"]+),  -- (?P<meaning>.+)', re.M
)


def upgrade_script(version: int) -> str:
    """From a format, or from 0 for nothing, to today's. A new file takes the same steps as an old one."""
    steps = [sql.statement(f"store/format_{step}") for step in range(version + 1, FORMAT_VERSION + 1)]
    measures = measures_of(tuple(f"coalesce({weight}, {count})" for weight, count in zip(WEIGHTS, COUNTS, strict=True)))
    views = sql.statement("store/views", **{name: f"nullif({text}, 'NaN')" for name, text in measures.items()})
    comments, view = [], ""
    for remark in _REMARK.finditer(views):
        if remark["view"]:
            view = remark["view"]
            comments.append(f"COMMENT ON VIEW {view} IS {sql.text(remark['about'])};")
        else:
            comments.append(f"COMMENT ON COLUMN {view}.{remark['column']} IS {sql.text(remark['meaning'])};")
    return "\n".join(
        [*steps, f"CREATE OR REPLACE TABLE lode.format AS SELECT {FORMAT_VERSION} AS version;", views, *comments]
    )
