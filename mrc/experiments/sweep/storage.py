"""The database of a study. Its password stays in this module."""

from __future__ import annotations

import os
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Iterator
from urllib.parse import quote

from mrc_base.errors import UserError
from mrc_base.files import require_utf_8
from mrc_base.lock import Lock
from mrc_base.log import log
from mrc_base.optional import require

if TYPE_CHECKING:
    import optuna
    import sqlalchemy

_LOCK_KEY = int.from_bytes(b"run-mrc", "big")  # PostgreSQL names its advisory locks by number


class Storage:
    """The database at the user's `address`, or without one, the SQLite file `default`."""

    def __init__(self, address: str | None, default: Path) -> None:
        self._optuna = require("optuna", "this sweep")
        self._sql = require("sqlalchemy", "this sweep")
        if not address:
            require_utf_8(default, "SQLAlchemy")
        sqlite = self._sql.engine.URL.create("sqlite", database=str(default))
        self._url = url = self._parse(address) if address else sqlite
        self._is_file = url.drivername == "sqlite"
        in_query = [v for key in url.query if "password" in key for v in url.normalized_query[key]]
        plain = [*filter(None, [url.password, *in_query, os.environ.get("PGPASSWORD")])]
        typed = (address or "").partition("//")[2].rpartition("@")[0].partition(":")[2]
        self._passwords = {*plain, *(quote(each, safe="") for each in plain), typed} - {""}

    def __str__(self) -> str:
        if self._is_file:
            return str(self._url.database)
        return self._url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)

    def open(self) -> optuna.storages.RDBStorage:
        """Open Optuna's storage. That may create tables, so call it inside `exclusive`."""
        return self._optuna.storages.RDBStorage(
            self._url.render_as_string(hide_password=False),
            # A server may drop a connection that idles from one evaluation to the next.
            engine_kwargs={"connect_args": {"timeout": 60}}
            if self._is_file
            else {"pool_pre_ping": True},
        )

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep every other sweep on this database waiting. A killed sweep's lock is freed."""
        if self._is_file:
            Path(self._url.database).parent.mkdir(parents=True, exist_ok=True)
            with Lock(Path(f"{self._url.database}.lock")):
                yield
            return
        with self._sql.create_engine(
            self._url, poolclass=self._sql.pool.NullPool
        ).begin() as connection:
            connection.execute(self._sql.text(f"SELECT pg_advisory_xact_lock({_LOCK_KEY})"))
            yield

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        internal = self._optuna.exceptions.StorageInternalError
        try:
            yield
        except (self._sql.exc.SQLAlchemyError, internal) as error:
            cause = error.__cause__ if isinstance(error, internal) and error.__cause__ else error
            words = " ".join(self._redact(str(getattr(cause, "orig", cause))).split())
            raise UserError(f"{self}: cannot use the study's database: {words}") from None

    def environment_for_trials(self) -> dict[str, str]:
        """Copy the environment without the password: horovodrun puts it in command lines."""

        def reveals(value: str) -> bool:
            return any(
                value == each or f":{each}@" in value or f"password={each}" in value
                for each in self._passwords
            )

        safe = {name: value for name, value in os.environ.items() if not reveals(value)}
        for name in sorted(os.environ.keys() - safe.keys() - {"PGPASSWORD"}):
            log.warning(f"{name} holds the database's password, so trials run without it")
        return safe

    def _redact(self, text: str) -> str:
        for password in sorted(self._passwords, key=len, reverse=True):
            text = text.replace(password, "***")
        return text

    def _parse(self, address: str) -> sqlalchemy.engine.URL:
        """Parse the address. No message may quote it, since any part of it may be secret."""
        try:
            url = self._sql.engine.make_url(address)
        except (self._sql.exc.ArgumentError, ValueError):
            url = None
        if url and url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
        before_at = address.partition("@")[0] if "@" in address else ""
        clear = address.count("@") <= 1 and "password=" not in before_at
        if url and clear and url.get_backend_name() in ("postgresql", "postgres"):
            require("psycopg", "this sweep")
            return url.set(drivername="postgresql+psycopg")
        raise UserError(
            "--storage: expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE or sqlite:///FILE. "
            "Write an @ in the password as %40."
        )
