"""Q members at one iteration, advanced in blocks through joblib."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from .._threads import one_blas_thread
from ._dask import WorkersLostError, place_on_cluster
from ._stepper import DivergenceError, Sample, Step, Stepper

# Room for the snapshots of one block, over all members.
_SNAPSHOT_BYTES = 2**28
_SWALLOWED_INTERRUPT = "Training interrupted by user"


@dataclass(frozen=True)
class Workload:
    """All that stays the same from block to block."""

    X: Any
    y: np.ndarray
    params: dict[str, Any]
    trains: Sequence[np.ndarray]
    watched: tuple[Any, ...]
    # Given a member's position, returns what reduces its steps inside the worker.
    make_observer: Callable[[int], Callable[[Step], Any]] | None = None


class Report(NamedTuple):
    """What the observer made of one member's step, and that member's builder."""

    observation: Any
    build: Callable[[], Any]


class Cohort:
    """Trains one stepper on each resample of a workload, in lockstep."""

    def __init__(
        self, steppers: list[Stepper], workload: Workload, n_jobs: int | None
    ) -> None:
        self._steppers = steppers
        self._n_jobs = n_jobs
        self._workload = workload
        self._place()
        self.diverged = False

    def advance(self, wanted: int, limit: int) -> list[tuple[Report, ...]]:
        """Take about `wanted` steps, `limit` at most; return each one's reports.

        If a member's numbers cease to be finite, the steps before that come back
        and `diverged` is set.
        """
        n_members = len(self._steppers)
        spare_bytes = _SNAPSHOT_BYTES // n_members
        n_steps = min(
            limit, *(s._block_length(wanted, spare_bytes) for s in self._steppers)
        )
        try:
            members = self._dispatch(n_steps)
        except WorkersLostError:
            # Dask thins out its copies of the data, so one death can take the last.
            self._place()
            members = self._dispatch(n_steps)
        self._steppers = [stepper for stepper, _ in members]
        steps = list(zip(*(reports for _, reports in members), strict=False))
        self.diverged = len(steps) < n_steps
        return steps

    def _place(self) -> None:
        self._placed, self._backend = self._workload, None
        if self._n_jobs != 1:
            self._placed, self._backend = place_on_cluster(self._workload)

    def _dispatch(self, n_steps: int) -> list[tuple[Stepper, list[Report]]]:
        n_members = len(self._steppers)
        shares = np.array_split(
            np.arange(n_members), min(n_members, effective_n_jobs(self._n_jobs))
        )
        # No memory maps: SGD and MLP crash on the read-only weights they would get.
        parallel = Parallel(
            self._n_jobs, backend=self._backend, batch_size=1, max_nbytes=None
        )
        with one_blas_thread():
            results = parallel(
                delayed(_advance_share)(
                    self._placed, {int(q): self._steppers[q] for q in share}, n_steps
                )
                for share in shares
            )
        return [member for share in results for member in share]


def _advance_share(
    workload: Workload, steppers: dict[int, Stepper], n_steps: int
) -> list[tuple[Stepper, list[Report]]]:
    # Overflow is reported once, as divergence.
    with one_blas_thread(), np.errstate(all="ignore"), warnings.catch_warnings():
        # MLP catches Ctrl-C and only warns.
        warnings.filterwarnings("error", _SWALLOWED_INTERRUPT)
        try:
            return [
                (stepper, _advance_member(workload, position, stepper, n_steps))
                for position, stepper in steppers.items()
            ]
        except UserWarning as warning:
            if _SWALLOWED_INTERRUPT in str(warning):
                raise KeyboardInterrupt from None
            raise


def _advance_member(
    workload: Workload, position: int, stepper: Stepper, n_steps: int
) -> list[Report]:
    sample = Sample(
        workload.X,
        workload.y,
        workload.params,
        workload.trains[position],
        workload.watched,
    )
    make_observer = workload.make_observer
    observe = None if make_observer is None else make_observer(position)
    reports = []
    with suppress(DivergenceError):
        for step in stepper._run(sample, n_steps):
            reports.append(Report(observe and observe(step), step.build))
    return reports
