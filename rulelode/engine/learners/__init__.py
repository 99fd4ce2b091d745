"""One module for each learner in `options.learners`, whose `fit` turns an `EncodedTable` into a `Model`."""
