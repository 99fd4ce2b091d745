"""Each learner is a frozen dataclass of its settings, whose `fit` turns an `EncodedTable` into a `Model`."""
