"""Makes bandits safe to use after `os.fork`.

A fork waits until no thread is inside a bandit, so the child gets no half-changed state and no lock
that is held for ever. In the child each bandit gets a new prefix, so that its ids are its own.
"""

import contextlib
import os
import secrets
import threading
import weakref

from cbhf import _core


class Guard:
    """The lock around one core bandit, and the source of its ids."""

    def __init__(self, core: _core.Bandit) -> None:
        self.core, self.lock = core, threading.RLock()
        self.renew_ids()
        with _registry:
            _guards.add(self)

    def renew_ids(self) -> None:
        """From now on, give ids that no other bandit, load, copy or fork gives."""
        self.core.set_prefix(secrets.token_hex(8))


_registry = threading.RLock()
_guards: weakref.WeakSet[Guard] = weakref.WeakSet()
_held: list[Guard] = []


def _hold() -> None:
    _registry.acquire()
    for guard in list(_guards):
        guard.lock.acquire()
        _held.append(guard)


def _release() -> None:
    while _held:
        _held.pop().lock.release()
    _registry.release()


def _release_in_child() -> None:
    for guard in _held:
        # A simulation in another thread keeps its core borrowed, so the child cannot use that one.
        with contextlib.suppress(RuntimeError):
            guard.renew_ids()
    _release()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(before=_hold, after_in_parent=_release, after_in_child=_release_in_child)
