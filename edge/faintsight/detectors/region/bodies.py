"""People and animals. The networks may be sure of a warm body and unsure of its kind."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from faintsight.core.arrays import Array

PERSON, ANIMAL = "person", "animal"
_DOUBT = 1.0
"""Logits by which an animal must win. To call a person an animal is the worse mistake."""


class Bodies:
    def __init__(self, labels: Sequence[str]) -> None:
        names = [label.casefold() for label in labels]
        self.classes = [names.index(kind) for kind in (PERSON, ANIMAL) if kind in names]
        self._person = names.index(PERSON) if PERSON in names else -1

    def joined(self, logits: Array) -> Array:
        """(n, classes), in which the likelier kind of body has the logit of being either."""
        if len(self.classes) < 2:
            return logits
        person, animal = logits[:, self.classes[0]], logits[:, self.classes[1]]
        either, is_animal = np.logaddexp(person, animal), animal > person + _DOUBT
        joined = logits.copy()
        joined[:, self.classes[0]] = np.where(is_animal, -np.inf, either)
        joined[:, self.classes[1]] = np.where(is_animal, either, -np.inf)
        return joined

    def among(self, classes: Array) -> Array:
        """Which of these classes are bodies."""
        chosen: Array = (classes[:, None] == self.classes).any(1)
        return chosen

    def people(self, classes: Array) -> Array:
        chosen: Array = classes == self._person
        return chosen
