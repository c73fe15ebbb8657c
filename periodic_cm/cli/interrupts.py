"""Stopping at once on Ctrl-C, even inside compiled code."""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .printing import INTERRUPTED

_GRACE_SECONDS = 0.4


@contextmanager
def prompt_stop() -> Iterator[None]:
    """End the process if the block has not ended a moment after Ctrl-C or SIGTERM.

    Python raises ``KeyboardInterrupt`` only between calls of compiled code, and a pool then waits for its threads.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    (reader, writer), ended = socket.socketpair(), threading.Event()

    def watch() -> None:
        while number := reader.recv(1):
            if number[0] in (signal.SIGINT, signal.SIGTERM) and not ended.wait(_GRACE_SECONDS):
                os.write(2, b"\nInterrupted.\n")
                os._exit(INTERRUPTED)

    writer.setblocking(False)
    previous, watcher = signal.set_wakeup_fd(writer.fileno()), threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        signal.set_wakeup_fd(previous)
        writer.close()
        watcher.join()
        reader.close()
