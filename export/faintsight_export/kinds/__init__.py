"""One module for each kind of model, with `freeze(model) -> Bundle`, which raises if the two disagree."""
