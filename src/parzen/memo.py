"""Results derived from a model on first use. They stay out of the model, and go when it does."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

Owner = TypeVar("Owner")
Other = TypeVar("Other")
Result = TypeVar("Result")
Rest = ParamSpec("Rest")


def once_per_model(function: Callable[Concatenate[Owner, Rest], Result]) -> Callable[Concatenate[Owner, Rest], Result]:
    """Cache by the first argument alone. The result must not refer to it."""
    results: WeakKeyDictionary[Any, Result] = WeakKeyDictionary()

    @wraps(function)
    def cached(owner: Owner, /, *args: Rest.args, **kwargs: Rest.kwargs) -> Result:
        if owner not in results:
            results[owner] = function(owner, *args, **kwargs)
        return results[owner]

    return cached


def once_per_key(function: Callable[..., Result]) -> Callable[..., Result]:
    """Cache by the first argument and the other positional ones. The result must not refer to the first."""
    results: WeakKeyDictionary[Any, dict[tuple, Result]] = WeakKeyDictionary()

    @wraps(function)
    def cached(owner: Any, /, *key: Any, **unkeyed: Any) -> Result:
        try:
            return results[owner][key]
        except KeyError:
            pass
        return results.setdefault(owner, {}).setdefault(key, function(owner, *key, **unkeyed))

    return cached


def once_per_pair(function: Callable[[Owner, Other], Result]) -> Callable[[Owner, Other], Result]:
    """Cache for as long as both arguments live. The result must refer to neither."""
    results: WeakKeyDictionary[Any, WeakKeyDictionary[Any, Result]] = WeakKeyDictionary()

    @wraps(function)
    def cached(owner: Owner, other: Other) -> Result:
        if (made := results.get(owner)) is None:
            made = results.setdefault(owner, WeakKeyDictionary())
        if other not in made:
            made[other] = function(owner, other)
        return made[other]

    return cached
