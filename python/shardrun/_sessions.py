"""Keeps the library's sessions from one call to the next, since each holds threads, buffers and perhaps a GPU."""

import atexit
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from ._arrays import WrongType, is_instance
from ._core import Session

T = TypeVar("T")

# Calls from several threads take a session each, and so run at the same time. A session keeps to one GPU.
_idle: defaultdict[int, list[Session]] = defaultdict(list)
_busy: set[Session] = set()
_exiting_thread: int | None = None


def _log(message: str) -> None:
    import logging

    logging.getLogger("shardrun").warning("%s", message)


@cache
def _attribute_key() -> int:
    return int(sys.modules["mpi4py.MPI"].Comm.Create_keyval())


def _session_of(comm: Any) -> Session:
    """MPI keeps the session with its communicator, and drops it when that is freed."""
    session: Session | None = comm.Get_attr(_attribute_key())
    if session is None:
        session = Session(comm.py2f(), _log)
        comm.Set_attr(_attribute_key(), session)
    return session


def in_session(comm: Any, gpu: int, method: Callable[..., T], *arguments: Any) -> T:
    if _exiting_thread is not None and _exiting_thread != threading.get_ident():
        raise SystemExit
    idle = _idle[gpu] if comm is None else [_session_of(comm)]
    try:
        session = idle.pop()
    except IndexError:
        session = Session(None, _log)
    _busy.add(session)
    try:
        return method(session, *arguments)
    except RuntimeError:
        if _exiting_thread is not None and _exiting_thread != threading.get_ident():
            raise SystemExit from None
        raise
    finally:
        _busy.discard(session)
        idle.append(session)


@contextmanager
def on_all_ranks(comm: Any) -> Iterator[None]:
    """Raises an error of the block on every rank, so that none goes on to wait for the one that failed."""
    if comm is None:
        yield
        return
    if not is_instance(comm, "mpi4py.MPI", "Intracomm") or not comm:
        raise WrongType(f"comm must be an intracommunicator of mpi4py, not {comm!r}")
    mpi = sys.modules["mpi4py.MPI"]
    if not mpi.Is_initialized() or mpi.Is_finalized():
        raise ValueError("a communicator was given, but MPI is not running")
    try:
        yield
    except Exception as error:
        comm.allgather(str(error))
        raise
    for rank, message in enumerate(comm.allgather(None)):
        if message is not None:
            raise WrongType(f"rank {rank}: {message}")


@atexit.register
def _stop_daemon_threads() -> None:
    """A call that outlived the interpreter would crash the process."""
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    while running := list(_busy):
        for session in running:
            session.stop()
        time.sleep(0.001)


os.register_at_fork(after_in_child=_busy.clear)
