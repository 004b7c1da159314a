"""What joblib's Dask backend needs in order to serve many blocks safely."""

from concurrent.futures import CancelledError, Future
from typing import Any

from joblib.parallel import get_active_backend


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
