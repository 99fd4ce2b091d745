"""The statements that create the `lode` schema."""

import re

from rulelode import sql
from rulelode.sql.measures import MEASURES

FORMAT_VERSION = 1

_REMARK = re.compile(r'^CREATE VIEW (?P<view>\S+) AS  -- (?P<about>.+)|(?P<column>[\w"]+),  -- (?P<meaning>.+)', re.M)


def creation_script() -> str:
    views = sql.statement("store/views", **{name: f"nullif({text}, 'NaN')" for name, text in MEASURES.items()})
    comments, view = [], ""
    for remark in _REMARK.finditer(views):
        if remark["view"]:
            view = remark["view"]
            comments.append(f"COMMENT ON VIEW {view} IS {sql.text(remark['about'])};")
        else:
            comments.append(f"COMMENT ON COLUMN {view}.{remark['column']} IS {sql.text(remark['meaning'])};")
    return "\n".join([sql.statement("store/tables", version=FORMAT_VERSION), views, *comments])
