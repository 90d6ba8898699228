"""Hold back Ctrl-C and SIGTERM until work is safe."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yield the list of signals received so far. A second Ctrl-C interrupts at once."""
    received: list[int] = []

    def note(number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Finish a short block before a signal takes its usual course."""
    with deferred_signals() as received:
        yield
    for number in received:
        signal.raise_signal(number)


def stop_for(number: int) -> BaseException:
    """What to raise once it is safe to obey a signal."""
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)
