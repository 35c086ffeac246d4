"""The threads of one pass over the data."""

import atexit
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from feedline import _native
from feedline._runtime.shared import Shared

_Result = TypeVar("_Result")
_JOIN_SECONDS = 3.0
_READ_AHEAD_THREADS = 8
_FORK_CHECK_SECONDS = 1.0
_FORKED = "this batch was begun before a fork; call iter(loader) in this process"


class Task(Generic[_Result]):
    """The outcome of a call on another thread.

    A Future costs several times as much, and Ctrl-C can break the Condition on which it waits.
    """

    __slots__ = ("_done", "_error", "_result", "_running")
    _result: _Result

    def __init__(self) -> None:
        self._done = False
        self._error: BaseException | None = None
        self._running = threading.Lock()
        self._running.acquire()

    def exception(self) -> BaseException | None:
        """Waits for the call to end, and returns what it raised, or None."""
        process = None if self._done else os.getpid()
        while not self._done:
            if self._running.acquire(timeout=_FORK_CHECK_SECONDS):
                self._running.release()
            elif os.getpid() != process:  # a signal's handler has forked during the wait
                raise RuntimeError(_FORKED)
        return self._error

    def result(self) -> _Result:
        """Waits for the call to end, and returns its result or raises its error."""
        if (error := self.exception()) is None:
            return self._result
        try:
            raise error
        finally:
            del self, error  # the traceback holds this frame, and would form a cycle

    def _end(self) -> None:
        self._done = True
        self._running.release()


_Call = tuple[Task[Any], Callable[..., Any], tuple[Any, ...]]


class TaskThreads:
    """Python threads that start on demand. With a count of 0, tasks run on the caller's thread.

    ThreadPoolExecutor would hold up the interpreter's exit until its queue is empty.
    """

    def __init__(self, count: int, name: str) -> None:
        self._count = count
        self._name = name
        self._calls: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self.threads: list[threading.Thread] = []
        # Reentrant, because a garbage collection inside submit() may call stop().
        self._lock = threading.RLock()
        self._stopped = False
        self._process = os.getpid()

    def submit(self, function: Callable[..., _Result], *args: Any) -> Task[_Result]:
        """Queues a call, and starts another thread if fewer than `count` run."""
        task: Task[_Result] = Task()
        if self._count == 0:
            try:
                self._run(task, function, args)
                return task
            finally:
                del task  # as in _run
        if os.getpid() != self._process:
            raise RuntimeError(_FORKED)
        with self._lock:
            if self._stopped:
                raise _native.Cancelled("the loader was stopped")
            if len(self.threads) < self._count:
                self._start_thread()
            self._calls.put((task, function, args))
        return task

    def stop(self) -> None:
        """Fails the tasks that have not begun, without waiting for the others."""
        with self._lock:
            self._stopped = True
            self._calls.put(None)

    def _start_thread(self) -> None:
        _native.require_room_for_thread()
        thread = threading.Thread(target=self._work, name=self._name, daemon=True)
        # Listed first, since Ctrl-C may end start() with the thread already running.
        self.threads.append(thread)
        _threads.add(thread)
        try:
            thread.start()
        except RuntimeError:
            self.threads.remove(thread)
            raise RuntimeError(_native.no_thread_message()) from None

    def _work(self) -> None:
        _native.prepare_thread()
        while call := self._calls.get():
            self._run(*call)
            del call  # or the last result would stay alive while this thread waits
        self._calls.put(None)

    def _run(self, task: Task[Any], function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        try:
            if self._stopped:
                raise _native.Cancelled("the loader was stopped")
            task._result = function(*args)
        except BaseException as error:
            if self._count == 0 and not isinstance(error, Exception):
                raise
            task._error = error
        task._end()
        del task  # an error's traceback holds this frame, and would form a cycle


class Workers:
    """Native threads for bytes and pixels, and Python threads for samples and for whole batches.

    Attributes:
        read_ahead: threads that fetch for later batches, or None if no batch is made ahead.
    """

    def __init__(self, threads: int = 0, batches: int = 0, shared: Shared | None = None) -> None:
        self.shared = shared or Shared(None)
        self.native = _native.Threads(threads, self.shared.native)
        self.samples = TaskThreads(threads, "feedline-sample")
        self.batches = TaskThreads(batches, "feedline-batch")
        self.read_ahead = TaskThreads(_READ_AHEAD_THREADS, "feedline-read") if batches > 1 else None
        self._process = os.getpid()
        self._stopped = False
        if threads:
            _active.add(self)

    @property
    def inherited(self) -> bool:
        """Whether this is a forked child's copy, which has no threads."""
        return os.getpid() != self._process

    def require_running(self) -> None:
        """Raises Cancelled if the pass was stopped. Python code that takes long should call it."""
        if self._stopped:
            raise _native.Cancelled("the loader was stopped")

    def stop(self) -> None:
        """Cancels all work, without waiting for it."""
        self._stopped = True
        if not self.inherited:
            self.native.cancel()
            for threads in self._python_threads():
                threads.stop()

    def close(self) -> None:
        """Stops, and waits for the Python threads unless a user's function keeps one busy."""
        self.stop()
        if not self.inherited:
            _join([thread for own in self._python_threads() for thread in own.threads])

    def _python_threads(self) -> list[TaskThreads]:
        return [*filter(None, (self.samples, self.batches, self.read_ahead))]


_active: weakref.WeakSet[Workers] = weakref.WeakSet()
_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    # A thread that returns from native code into a finalising interpreter would abort the process.
    for workers in list(_active):
        workers.stop()
    _join(list(_threads))


def _join(threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + _JOIN_SECONDS
    for thread in threads:
        if thread.is_alive() and thread is not threading.current_thread():
            thread.join(max(deadline - time.monotonic(), 0))
