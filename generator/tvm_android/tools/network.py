"""Whether downloads are allowed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_OFFLINE = ContextVar("offline", default=False)


def is_offline() -> bool:
    return _OFFLINE.get() or os.environ.get("TVM_ANDROID_OFFLINE", "0") not in ("", "0")


@contextmanager
def working_offline(wanted: bool) -> Iterator[None]:
    token = _OFFLINE.set(wanted or _OFFLINE.get())
    try:
        yield
    finally:
        _OFFLINE.reset(token)
