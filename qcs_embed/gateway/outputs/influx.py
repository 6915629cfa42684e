"""Records to InfluxDB over HTTP. What the server cannot take now waits on disk, so the receiver reads on."""

import logging
import ssl
import time
from collections import deque
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import platformdirs
import urllib3

from qcs_embed.errors import CheckError, InputError
from qcs_embed.gateway.messages import PATIENCE
from qcs_embed.gateway.outputs.line_protocol import DEFAULT_MEASUREMENT, LineProtocol
from qcs_embed.gateway.recent import key_of
from qcs_embed.gateway.records import Record
from qcs_embed.support.files import check_parent, replacing
from qcs_embed.support.wording import counted, printable

_log = logging.getLogger(__name__)
_FIRST_RETRY, _LAST_RETRY = 0.25, 8.0  # seconds
_TIMEOUT = urllib3.Timeout(connect=3, read=PATIENCE)
_REQUEST_BYTES = 1 << 20  # InfluxDB 1 takes 25 MB by default, and a proxy often 1 MB
_CATCH_UP_SECONDS = 0.5  # for each batch, so that the source is not kept waiting
_BAD_POINTS = (400, 413, 422)  # to send them again would not help
_TARGET_PARAMETERS = ("db", "rp", "org", "orgID", "bucket")
_URL_FORM = (
    "The URL of --influx is http://HOST:8086/write?db=NAME, or http://HOST:8086/api/v2/write?org=NAME&bucket=NAME.\n"
    "Give the token in QCS_INFLUX_TOKEN; or USER@ before the host, and the password there."
)


class _Outcome(Enum):
    TAKEN = "the points are stored"
    REFUSED = "some of the points never will be"
    FAILED = "they may be later"


class _Answer(NamedTuple):
    outcome: _Outcome
    words: str = ""


class _Server:
    def __init__(self, url: str, token: str | None, tls: ssl.SSLContext | None) -> None:
        """No error quotes the URL, since any part of a bad one may be secret."""
        try:
            parts = urlsplit(url)
            self.name = f"InfluxDB at {parts.hostname}:{parts.port or {'http': 80, 'https': 443}[parts.scheme]}"
        except (ValueError, KeyError):
            raise InputError(_URL_FORM) from None
        query = dict(parse_qsl(parts.query))
        is_write = parts.scheme in ("http", "https") and parts.path.endswith("/write") and "@" not in parts.path
        if not (is_write and parts.hostname and ("db" in query or "bucket" in query)) or parts.fragment:
            raise InputError(_URL_FORM)
        target = {name: query[name] for name in _TARGET_PARAMETERS if name in query}  # with no precision: nanoseconds
        host = parts.netloc.rpartition("@")[2]
        self.url = f"{parts.scheme}://{host}{parts.path}?{urlencode(target)}"
        user = unquote(parts.username) if parts.username else query.get("u")
        self._secret = (unquote(parts.password) if parts.password else query.get("p")) or (token or "").strip()
        headers = {"Content-Type": "text/plain; charset=utf-8"}
        if user:
            headers |= urllib3.make_headers(basic_auth=f"{user}:{self._secret}".encode().decode("latin-1"))
        elif self._secret:
            if not (self._secret.isascii() and self._secret.isprintable()):
                raise InputError("QCS_INFLUX_TOKEN holds characters that no token has. Copy it again.")
            headers["Authorization"] = f"Token {self._secret}"
        self._pool = urllib3.PoolManager(headers=headers, timeout=_TIMEOUT, retries=False, ssl_context=tls)

    def write(self, lines: bytes) -> _Answer:
        """A redirect is not followed, since the token would go with it."""
        try:
            response = self._pool.request("POST", self.url, body=lines, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            return _Answer(_Outcome.FAILED, self._shown(str(error.__cause__ or error.__context__ or error)))
        if response.status == 204:
            return _Answer(_Outcome.TAKEN)
        words = self._shown(f"{response.status} {response.data.decode(errors='replace')}")
        return _Answer(_Outcome.REFUSED if response.status in _BAD_POINTS else _Outcome.FAILED, words)

    def _shown(self, text: str) -> str:
        return printable(text.replace(self._secret, "...") if self._secret else text)[:300]

    def close(self) -> None:
        self._pool.clear()


def _requests(lines: bytes) -> list[bytes]:
    pieces, start = [], 0
    while start < len(lines):
        end = lines.rfind(b"\n", start, start + _REQUEST_BYTES) + 1 or lines.index(b"\n", start) + 1
        pieces.append(lines[start:end])
        start = end
    return pieces


class Influx:
    """An output. To write a point twice does no harm, so whatever is in doubt is sent again."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        measurement: str = DEFAULT_MEASUREMENT,
        tls: ssl.SSLContext | None = None,
        backlog: Path | None = None,
    ) -> None:
        """Points wait in a folder under `backlog`, which is named after the server and the database."""
        self._server, self._form = _Server(url, token, tls), LineProtocol(measurement)
        self._folder = (backlog or platformdirs.user_state_path("qcs-embed")) / f"influx-{key_of(self._server.url)}"
        self._waiting, self._refused = deque[Path](), 0
        self._delay, self._next_try = _FIRST_RETRY, 0.0

    def journal_path(self, client_id: str) -> Path:
        """For a receiver with no file of records. Without a memory, it would give a redelivered row a second time."""
        return self._folder / f"journal-{key_of(client_id)}.jsonl"

    def __enter__(self) -> Self:
        """The first request must succeed, so that a wrong address, name or token shows at once."""
        check_parent(self._folder / "points")
        answer = self._server.write(b"")
        if answer.outcome is _Outcome.FAILED:  # some versions refuse an empty request, but only if all else is right
            raise InputError(
                f"Cannot write to {self._server.name}: {answer.words}.\n"
                "Check the address, that the database or bucket exists, and QCS_INFLUX_TOKEN."
            )
        self._waiting.extend(sorted(self._folder.glob("*.lp")))
        _log.info("Writing to %s", self._server.name)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if not error:
                self._finish()
        finally:
            self._server.close()

    def __call__(self, records: Sequence[Record]) -> None:
        self._catch_up()
        for lines in _requests(self._form.encode(records)):
            if self._waiting or not self._deliver(lines):
                self._waiting.append(self._keep(lines, "lp"))

    def _deliver(self, lines: bytes) -> bool:
        """Whether we are done with these lines."""
        answer = self._server.write(lines)
        if answer.outcome is _Outcome.FAILED:
            if self._delay == _FIRST_RETRY:
                _log.warning("%s: %s. Points wait in %s", self._server.name, answer.words, self._folder)
            self._next_try, self._delay = time.monotonic() + self._delay, min(2 * self._delay, _LAST_RETRY)
            return False
        if self._delay != _FIRST_RETRY:
            _log.info("%s is back", self._server.name)
        self._delay = _FIRST_RETRY
        if answer.outcome is _Outcome.REFUSED:
            kept, self._refused = self._keep(lines, "refused"), self._refused + 1
            if self._refused == 1:
                _log.warning("%s refused points: %s. They are kept in %s", self._server.name, answer.words, kept.parent)
        return True

    def _keep(self, lines: bytes, suffix: str) -> Path:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        path = self._folder / f"{time.time_ns()}-{token_hex(4)}.{suffix}"
        with replacing(path) as file:
            file.write(lines)
        return path

    def _catch_up(self) -> None:
        start = time.monotonic()
        while self._waiting and self._next_try <= time.monotonic() < start + _CATCH_UP_SECONDS:
            try:
                if not self._deliver(self._waiting[0].read_bytes()):
                    return
            except FileNotFoundError:  # another receiver of this database has sent it
                pass
            self._waiting.popleft().unlink(missing_ok=True)

    def _finish(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while self._waiting and time.monotonic() < deadline:
            self._next_try = 0.0
            self._catch_up()
            if self._next_try:
                time.sleep(_FIRST_RETRY)
        if self._waiting:
            raise CheckError(
                f"{self._server.name} has not taken {counted(len(self._waiting), 'request')}, which wait in "
                f"{self._folder}.\nThe next run with this --influx sends them."
            )
        if self._refused:
            raise CheckError(
                f"{self._server.name} refused points in {counted(self._refused, 'request')}.\n"
                f"Mend the cause, then rename the .refused files in {self._folder} to .lp: the next run sends them."
            )
