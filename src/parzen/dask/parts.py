"""Values that stay on the workers, one for each partition, as the recipes ask for them."""

from collections.abc import Callable, Sequence
from typing import Any

from distributed import Client, Future

from parzen.dask.tasks import shipped, submit
from parzen.engine import Engine
from parzen.engine.blas import one_blas_thread

_Call = tuple[Callable[..., Any], tuple]

_FAN_IN = 4  # normal equations take tens of megabytes each


class OnWorkers:
    """`model.parts.Parts`. Changes wait until the values are needed, and are then made in one task and kept."""

    def __init__(self, client: Client, engine: Engine, sources: Sequence[Any], changes: tuple[_Call, ...] = ()) -> None:
        """A source is a future, or a tuple with futures in it."""
        self.client = client
        self.engine = engine
        self._plan = sources, changes

    def map(self, change: Callable[..., Any], *arguments: Any) -> "OnWorkers":
        sources, changes = self._plan
        return OnWorkers(self.client, self.engine, sources, (*changes, (change, arguments)))

    @property
    def futures(self) -> Sequence[Future]:
        sources, changes = self._plan
        if changes:
            sources = self._called(sources, changes)
            self._plan = sources, ()
        return sources

    def merged(self, merge: Callable[..., Any], work: Callable[..., Any], *arguments: Any) -> Any:
        (whole,) = self.gathered(merge, work, *arguments).futures
        return whole.result()

    def gathered(self, merge: Callable[..., Any], work: Callable[..., Any], *arguments: Any) -> "OnWorkers":
        calls = shipped([(work, arguments)], self.client)

        # Each merge is submitted right after its own tasks, so that it runs before later ones fill the memory.
        def of(futures: Sequence[Future]) -> Future:
            if len(futures) == 1:
                return submit(self.client, _after, futures[0], calls)
            step = -(-len(futures) // _FAN_IN)
            parts = [of(futures[first : first + step]) for first in range(0, len(futures), step)]
            return submit(self.client, _merged, merge, *parts)

        return OnWorkers(self.client, self.engine, [of(self.futures)])

    def _called(self, sources: Sequence[Any], calls: Sequence[_Call]) -> list[Future]:
        on_workers = shipped(calls, self.client)
        return [submit(self.client, _after, source, on_workers) for source in sources]


def _after(value: Any, calls: Sequence[_Call]) -> Any:
    with one_blas_thread():
        for function, arguments in calls:
            if value is None:
                break
            value = function(value, *arguments)
    return value


def _merged(merge: Callable[..., Any], *results: Any) -> Any:
    given = [each for each in results if each is not None]
    return merge(*given) if given else None
