"""A cached property and a lock, neither of which can leave a forked child waiting."""

import os
import threading
from functools import cached_property
from typing import Any, TypeVar, overload

Value = TypeVar("Value")


class lazy(cached_property[Value]):
    """`cached_property` without Python 3.11's lock. Threads may each compute a value; all get the first."""

    @overload
    def __get__(self, instance: None, owner: type[Any] | None = None) -> "lazy[Value]": ...
    @overload
    def __get__(self, instance: object, owner: type[Any] | None = None) -> Value: ...
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


class Lock:
    """Reentrant, and free in a child: the thread that held it does not exist there. Make one a module."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.held = threading.RLock()
