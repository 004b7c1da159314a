"""The members at one iteration, advanced in blocks through joblib or Dask."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from .._utils.notices import hold_notices, keep_filters, notify
from .._utils.numbers import one_blas_thread
from ._criteria import Batch, Meter
from ._trainer import Build, DivergenceError, MemberData, Trainer


class WorkersLostError(RuntimeError):
    """Dask gave up on a task, or lost the data that it needed."""


def place_on_cluster(workload: Any) -> tuple[Any, Any]:
    """Return the workload and the backend to give joblib; both as they are off Dask.

    The backend would send the data again with each block, so they are scattered
    once, and the tasks carry only a reference.
    """
    active, _ = get_active_backend()
    client = getattr(active, "client", None)
    if client is None or not hasattr(client, "scatter"):
        return workload, None

    from distributed import KilledWorker

    class Backend(type(active)):  # type: ignore[misc]
        def effective_n_jobs(self, n_jobs: int) -> int:
            # With one worker left, joblib would run the task here, without the data.
            return max(2, super().effective_n_jobs(n_jobs))

        def submit(self, func: Any, callback: Any = None) -> Future:
            # When Dask gives up on a task that keeps killing its workers, the
            # backend tells nobody, and joblib would wait for ever.
            def pass_on_failure(done: Future) -> None:
                if (error := done.exception()) is not None:
                    callback(error)

            future = super().submit(func, callback)
            future.add_done_callback(pass_on_failure)
            return future

        def retrieve_result_callback(self, out: Any) -> Any:
            if isinstance(out, CancelledError | KilledWorker):
                raise WorkersLostError(
                    "The fit cannot go on: Dask's workers died, or the data were lost "
                    "with them. See the workers' logs; a lack of memory is the usual "
                    "cause."
                ) from out
            return super().retrieve_result_callback(out)

    backend = Backend(
        client=client,
        wait_for_workers_timeout=active.wait_for_workers_timeout,
        **active.submit_kwargs,
    )
    backend.effective_n_jobs(-1)  # waits for an adaptive cluster's first worker
    return client.scatter(workload, broadcast=True, hash=False), backend


# Room, over all members, for the snapshots of one block. They have as much again
# for the tables that they keep between blocks.
_SPARE_BYTES = 2**28
_SWALLOWED_INTERRUPT = "Training interrupted by user"


@dataclass(frozen=True)
class Workload:
    """All that stays the same from block to block."""

    samples: Sequence[Sequence[MemberData]]  # for each batch, each member's
    meter: Meter | None  # reduces the steps inside the worker


class Report(NamedTuple):
    """What the meter made of one batch's step, and its members' builders."""

    observation: Any
    builds: Sequence[Build]


class Cohort:
    """Trains batches of members in lockstep, each on its rows of the same data."""

    def __init__(
        self,
        trainer: Trainer,
        data: MemberData,
        batches: Sequence[Batch],
        meter: Meter | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        self._trainers = [trainer.start(batch.seeds) for batch in batches]
        self._spare_bytes = _SPARE_BYTES // sum(len(batch.seeds) for batch in batches)
        data = replace(data, spare_bytes=self._spare_bytes)
        samples = [[replace(data, train=t) for t, _ in b.resamples] for b in batches]
        self._workload, self._n_jobs = Workload(samples, meter), n_jobs
        self._place()
        self._shown: set[tuple[type, str]] = set()
        self.diverged = False

    def advance(self, wanted: int, limit: int) -> list[tuple[Report, ...]]:
        """Take about `wanted` steps, `limit` at most; return each batch's reports.

        If a member's numbers cease to be finite, the steps before that come back
        and `diverged` is set. The members' notices are given here, once each.
        """
        lengths = (t.block_length(wanted, self._spare_bytes) for t in self._trainers)
        n_steps = min(limit, *lengths)
        try:
            batches = self._dispatch(n_steps)
        except WorkersLostError:
            # Dask thins out its copies of the data, so one death can take the last.
            self._place()
            batches = self._dispatch(n_steps)
        self._trainers = [trainer for trainer, _ in batches]
        steps = list(zip(*(reports for _, reports in batches), strict=False))
        self.diverged = len(steps) < n_steps
        return steps

    def _place(self) -> None:
        self._placed, self._backend = self._workload, None
        if self._n_jobs != 1:
            self._placed, self._backend = place_on_cluster(self._workload)

    def _dispatch(self, n_steps: int) -> list[tuple[Trainer, list[Report]]]:
        n_batches = len(self._trainers)
        # A single batch gains nothing from a worker on this machine.
        n_jobs = 1 if n_batches == 1 and self._backend is None else self._n_jobs
        n_shares = min(n_batches, effective_n_jobs(n_jobs))
        parts = np.array_split(np.arange(n_batches), n_shares)
        shares = [{q: self._trainers[q] for q in part.tolist()} for part in parts]
        if n_shares == 1 and self._backend is None:
            # Setting up joblib takes longer than a small block.
            results = [_advance_share(self._workload, shares[0], n_steps)]
        else:
            # No memory maps: SGD and MLP crash on the read-only weights they would get.
            parallel = Parallel(n_jobs, self._backend, batch_size=1, max_nbytes=None)
            with one_blas_thread(), keep_filters():
                results = parallel(
                    delayed(_advance_share)(self._placed, share, n_steps)
                    for share in shares
                )
        for notice in (notice for _, notices in results for notice in notices):
            if (key := (type(notice), str(notice))) not in self._shown:
                self._shown.add(key)
                notify(notice)
        return [batch for batches, _ in results for batch in batches]


def _advance_share(
    workload: Workload, trainers: dict[int, Trainer], n_steps: int
) -> tuple[list[tuple[Trainer, list[Report]]], list[Warning]]:
    with (
        one_blas_thread(),
        np.errstate(all="ignore"),  # overflow is reported once, as divergence
        keep_filters(),
        _reraise_interrupts(),
        hold_notices() as notices,
    ):
        batches = [
            (trainer, _advance_batch(workload, position, trainer, n_steps))
            for position, trainer in trainers.items()
        ]
    return batches, notices


@contextmanager
def _reraise_interrupts() -> Iterator[None]:
    """Raise the Ctrl-C that an MLP catches and only warns of."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Ctrl-C never comes here
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("error", _SWALLOWED_INTERRUPT)
        try:
            yield
        except UserWarning as warning:
            if _SWALLOWED_INTERRUPT in str(warning):
                raise KeyboardInterrupt from None
            raise


def _advance_batch(
    workload: Workload, position: int, trainer: Trainer, n_steps: int
) -> list[Report]:
    observe = workload.meter and workload.meter.observer(position)
    reports = []
    with suppress(DivergenceError):
        for step in trainer.run(workload.samples[position], n_steps):
            reports.append(Report(observe and observe(step), step.builds))
    return reports
