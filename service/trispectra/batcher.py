"""Work from many callers, done in batches on threads of its own."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

from trispectra.metrics import Metrics

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """A free worker takes all that is waiting, up to `most` items, and never waits for more.

    `work` must do nothing if it raises: the items are then tried one by one, so that only the one
    at fault fails. It may also fail a single item by returning an exception in its place.
    """

    def __init__(
        self,
        name: str,
        work: Callable[[list[Item]], Sequence[Result | Exception]],
        metrics: Metrics,
        *,
        most: int,
        workers: int = 1,
    ) -> None:
        self._work, self._most = work, most
        self._queue: SimpleQueue[tuple[Item, Future[Result]] | None] = SimpleQueue()
        self._sizes, self._seconds = metrics.batch_size.labels(name), metrics.stage.labels(name)
        metrics.queue_depth.labels(name).set_function(self._queue.qsize)
        self._threads = [Thread(target=self._serve, name=name, daemon=True) for _ in range(workers)]
        for thread in self._threads:
            thread.start()

    def submit(self, item: Item) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()  # Accepted work is done, whoever stops waiting.
        self._queue.put((item, future))
        return future

    async def run(self, item: Item) -> Result:
        return await asyncio.wrap_future(self.submit(item))

    def close(self) -> None:
        """Finish what has been submitted, and stop."""
        self._queue.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while batch := self._take():
            self._sizes.observe(len(batch))
            with self._seconds.time():
                self._finish(batch)

    def _take(self) -> list[tuple[Item, Future[Result]]]:
        batch: list[tuple[Item, Future[Result]]] = []
        while len(batch) < self._most:
            try:
                entry = self._queue.get(block=not batch)
            except Empty:
                break
            if entry is None:
                self._queue.put(None)  # For the other workers, and for this one's next round.
                break
            batch.append(entry)
        return batch

    def _finish(self, batch: list[tuple[Item, Future[Result]]]) -> None:
        try:
            results = self._work([item for item, _ in batch])
        except Exception as error:
            if len(batch) > 1:
                for entry in batch:
                    self._finish([entry])
                return
            results = [error]
        for (_, future), result in zip(batch, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
