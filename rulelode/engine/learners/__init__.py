"""Each learner is a frozen dataclass of its settings, whose `fit` turns an `EncodedTable` into a `Model`."""

from typing import Any, ClassVar, Protocol

from rulelode.engine.model.model import Model
from rulelode.engine.rows.encoded import EncodedTable


class Learner(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def fit(self, table: EncodedTable) -> Model: ...
