"""The options --increasing and --decreasing."""

from typing import Any, NamedTuple

from parzen.cli.models import class_names
from parzen.errors import InputError, listed, quoted


class Monotone(NamedTuple):
    increasing: list[str]
    decreasing: list[str]

    def applied_to(self, estimator: Any) -> Any:
        directions = dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)
        if not directions:
            return estimator
        for name in self.increasing:
            if name in self.decreasing:
                raise InputError("cannot be both --increasing and --decreasing", column=name)
        if "monotonic_cst" not in estimator.get_params() or estimator.bandwidth != "auto":
            raise InputError("--increasing and --decreasing need a --target, and the default method and bandwidth")
        return estimator.set_params(monotonic_cst=directions)

    def sentences(self, model: Any) -> list[str]:
        """They name the class, which is the second in sorted order."""
        is_classifier = hasattr(model, "classes_")
        subject = f"The probability of {quoted(class_names(model)[-1])}" if is_classifier else "The prediction"
        by_verb = {"rise": self.increasing, "fall": self.decreasing}
        return [f"{subject} can only {verb} with {listed(names)}." for verb, names in by_verb.items() if names]
