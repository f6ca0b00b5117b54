"""Faults of the disk, injected where SQLite would report them."""

import threading
from collections import Counter
from contextlib import contextmanager

import apsw


@contextmanager
def failing_reads(node, fails=lambda sql: True):
    """A read on any of the node's connections fails if `fails(sql)`. Yields the failures, by "loop" and "thread"."""
    failures, loop, is_on = Counter(), threading.current_thread(), True

    def trace(cursor, sql, bindings):
        if is_on and sql not in ("BEGIN", "COMMIT") and fails(sql):
            failures["loop" if threading.current_thread() is loop else "thread"] += 1
            raise apsw.IOError("disk I/O error")
        return True

    def hook(connection):
        if connection.readonly("main") and connection.filename.startswith(str(node.store.folder)):
            connection.exec_trace = trace

    for db in (node.db, *node.db._spare):
        hook(db.connection)
    apsw.connection_hooks.append(hook)
    try:
        yield failures
    finally:
        is_on = False
        apsw.connection_hooks.remove(hook)


@contextmanager
def failing_commits(node, fails=lambda: True):
    writer = node.store.writer
    transact = writer._transact

    def unreliable(*arguments, **options):
        if fails():
            raise apsw.IOError("disk I/O error")
        return transact(*arguments, **options)

    writer._transact = unreliable
    try:
        yield
    finally:
        del writer._transact
