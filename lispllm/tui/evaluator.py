"""The one thread that touches the image, so that the screen never waits for Lisp."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from lispllm.scheme import Interpreter, Interrupted


class Rank(IntEnum):
    """The order in which waiting jobs run."""

    USER = 0  # what the user asked for: it may change the image, and runs exactly once
    TEXT = 1  # the live model's text
    VIEW = 2  # a short question from a view, which a long job may answer on its way
    SPARE = 3  # the text and losses to compare with


@dataclass(eq=False)
class Job:
    run: Callable[[], None]
    rank: Rank
    topic: str = ""  # a newer job on the same topic replaces this one
    again: bool = False  # it was stopped to make way for the user, and is to start over


class Evaluator:
    """Runs jobs one at a time. Those that only keep the screen current make way for the user."""

    def __init__(self, failed: Callable[[Exception], None]) -> None:
        self.lisp: Interpreter | None = None
        self._failed = failed
        self._waiting: list[Job] = []
        self._running: list[Job] = []  # two, while a long job answers a view
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="evaluator", daemon=True)
        self._thread.start()

    @property
    def idle(self) -> bool:
        with self._changed:
            return not self._waiting and not self._running

    def submit(self, job: Job) -> None:
        with self._changed:
            self._waiting = [j for j in self._waiting if not job.topic or j.topic != job.topic]
            self._waiting.append(job)
            if job.rank is Rank.USER and self._running and self._running[0].rank is not Rank.USER:
                for running in self._running:
                    running.again = True
                self._stop()
            self._changed.notify()

    def interrupt(self) -> int | None:
        """Stop what runs and drop what waits. Gives the user's jobs dropped, or None if idle."""
        with self._changed:
            if self.idle:
                return None
            dropped = sum(job.rank is Rank.USER for job in self._waiting)
            self._waiting.clear()
            for running in self._running:
                running.again = False
            if self._running:
                self._stop()
            return dropped

    def serve(self) -> None:
        """For a long job to call where the image is consistent: answers the views that wait."""
        with self._changed:
            asking = [j for j in self._waiting if j.rank is Rank.VIEW and len(self._running) == 1]
        for job in asking:  # not those that arrive meanwhile, which could starve the long job
            with self._changed:
                if job not in self._waiting:
                    continue
                self._start(job)
            self._finish(job)

    def close(self) -> bool:
        """Stop, and say whether the thread did. One stuck in a download is left behind."""
        with self._changed:
            self._closed = True
            self.interrupt()
            self._changed.notify()
        self._thread.join(timeout=3)
        return not self._thread.is_alive()

    def _stop(self) -> None:
        if self.lisp:
            self.lisp.interrupt()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                if self.lisp:
                    self.lisp.cancel_interrupt()  # one meant for a job that has since ended
                job = min(self._waiting, key=lambda job: job.rank)
                self._start(job)
            self._finish(job)

    def _start(self, job: Job) -> None:
        self._waiting.remove(job)
        self._running.append(job)

    def _finish(self, job: Job) -> None:
        try:
            job.run()
        except Interrupted:
            with self._changed:
                if job.again and all(other.topic != job.topic for other in self._waiting):
                    self._waiting.append(Job(job.run, job.rank, job.topic))
            if len(self._running) > 1:
                raise  # it was meant for the long job too
        except Exception as error:
            self._failed(error)
        finally:
            with self._changed:
                self._running.pop()
