"""Requests that survive the network: retries, long polls, and one clear error when it is no use."""

import json
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx

from trunkline.errors import BAD_REPLY, UNREACHABLE, WRONG_PIN, TrunklineError
from trunkline.local import URL as LOCAL
from trunkline.transport.failures import diagnose
from trunkline.transport.network import clean_url, http_client, is_sandboxed, proxy_for
from trunkline.transport.trust import USUAL, Trust

RETRY_SECONDS = 20.0
OUTAGE_SECONDS = 70.0  # how long a request that waits anyway keeps trying: a minute, and a server's start
LAST_TRY_SECONDS = 3.0  # and how long when its own wait is over
WINDOW_SECONDS = 25.0  # one long poll: below the idle time-outs of common proxies
SILENCE_SECONDS = 10.0  # a reply that is this late is taken as lost
DATE_PRECISION_SECONDS = 2.0  # the header has whole seconds, and servers cache it for one
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2.0
RETRIED_STATUSES = {408, 429, 502, 503, 504}
SANDBOX_CONNECT_SECONDS = 2.0  # a sandbox may drop a connection without refusing it
SANDBOX_CURE = "Codex's sandbox keeps commands off the network, so use the trunkline MCP tools, which run outside it"
LOCAL_CURE = (
    "in a sandbox, use the trunkline MCP tools, which run outside it; else run `trunkline local stop` and retry"
)
UPGRADE = "the server is older than this client, so have its operator upgrade it"

Fields = Mapping[str, Any]
NONE: Fields = {}
T = TypeVar("T")


class Connection:
    """Makes requests to one server, and keeps track of its clock."""

    def __init__(self, url: str, token: str | None, retry_seconds: float = RETRY_SECONDS, trust: Trust = USUAL) -> None:
        self.url, self.retry_seconds = clean_url(url), retry_seconds
        self.http = http_client(self.url, token, trust)
        self._reached = False
        self._clock_offset = 0.0

    def now_ms(self) -> int:
        """The time on the server's clock, as of its last reply."""
        return int((time.time() + self._clock_offset) * 1000)

    def request(
        self, method: str, path: str, fields: Fields = NONE, *, key: str | None = None, on_retry: Fields = NONE
    ) -> Any:
        """The JSON reply. Fields that are None are left out; `on_retry` replaces some from the second try on."""
        return self.retrying(
            lambda again: self.exchange(method, path, {**fields, **on_retry} if again else fields, key),
            self.retry_seconds,
        )

    def poll(self, method: str, path: str, fields: Fields, wait: float, done: Callable[[Any], object]) -> Any:
        """Repeat a long poll until its reply is `done` or `wait` seconds are over, and give the last reply."""
        return self.poll_with(lambda wait_ms, _: self.exchange(method, path, {**fields, "waitMs": wait_ms}), wait, done)

    def poll_with(self, look: Callable[[int, bool], T], wait: float, done: Callable[[T], object]) -> T:
        """The same, where `look(wait_ms, is_a_retry)` makes each request."""
        deadline = time.monotonic() + wait
        while True:
            reply = self.poll_once(look, deadline)
            if done(reply) or not pause_before(deadline):
                return reply

    def poll_once(self, look: Callable[[int, bool], T], deadline: float) -> T:
        """One long poll, which ends by `deadline` on the monotonic clock."""
        left = max(0.0, deadline - time.monotonic())
        wait_ms = int(min(left, WINDOW_SECONDS) * 1000)
        # A retry does not wait, so that its quick reply ends the outage.
        return self.retrying(
            lambda again: look(0 if again else wait_ms, again),
            self.retry_seconds * OUTAGE_SECONDS / RETRY_SECONDS if left else self.retry_seconds,
            deadline if left else None,
        )

    def retrying(self, attempt: Callable[[bool], T], patience: float, deadline: float | None = None) -> T:
        """Call `attempt(is_a_retry)` until it succeeds, for `patience` seconds from its first failure."""
        give_up_at, backoff = None, FIRST_PAUSE
        while True:
            try:
                return attempt(give_up_at is not None)
            except httpx.RequestError as failure:
                error, asked_pause = self._unreachable(failure), 0.0
                self._reached |= not isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
                if not self._reached or diagnose(failure).lasting:
                    raise error from failure
            except _Busy as busy:
                error, asked_pause = busy.error, busy.retry_after
            now = time.monotonic()
            if give_up_at is None:
                give_up_at = now + min(patience, max(deadline - now, LAST_TRY_SECONDS) if deadline else patience)
            if now + asked_pause >= give_up_at:
                raise error
            time.sleep(min(asked_pause + backoff * random.uniform(0.5, 1), give_up_at - now))
            backoff = min(backoff * 2, LONGEST_PAUSE)

    def may_have_acted(self, error: TrunklineError) -> bool:
        """Whether the server may have carried out the request that ended in this error."""
        return (self._reached and error.code in (UNREACHABLE, WRONG_PIN)) or error.status in (502, 504)

    def send(self, method: str, path: str, **options: Any) -> Any:
        """One try, for `retrying`: the JSON reply to a request with these httpx options."""
        try:
            request = self.http.build_request(method, f"/api{path}", **options)
        except UnicodeEncodeError as error:
            raise TrunklineError("an argument is not valid UTF-8; convert it to UTF-8") from error
        except httpx.InvalidURL as error:
            raise TrunklineError("an argument is far too long; shorten it") from error
        return self.reply_of(self.http.send(request))

    def reply_of(self, response: httpx.Response) -> Any:
        """The JSON of a successful response; any other is raised."""
        self._reached = True
        with suppress(KeyError, ValueError):
            offset = parsedate_to_datetime(response.headers["Date"]).timestamp() - time.time()
            self._clock_offset = offset if abs(offset) > DATE_PRECISION_SECONDS else 0.0
        try:
            reply = json.loads(response.read())
        except ValueError:
            reply = None
        if response.is_success and isinstance(reply, dict):
            return reply
        error = self._refusal(response, reply)
        if response.status_code in RETRIED_STATUSES:
            raise _Busy(error, self._retry_after(response))
        raise error

    def exchange(self, method: str, path: str, fields: Fields, key: str | None = None) -> Any:
        """One try, for `retrying`: the JSON reply to these fields, less those that are None."""
        given = {name: value for name, value in fields.items() if value is not None}
        headers = {"Idempotency-Key": key} if key else {}
        timeout = httpx.Timeout(
            SILENCE_SECONDS,
            connect=SANDBOX_CONNECT_SECONDS if is_sandboxed() else SILENCE_SECONDS,
            read=SILENCE_SECONDS + given.get("waitMs", 0) / 1000,
        )
        content: Fields = {"params": given} if method == "GET" else {"json": given}
        return self.send(method, path, headers=headers, timeout=timeout, **content)

    def _refusal(self, response: httpx.Response, reply: object) -> TrunklineError:
        match reply:
            case {"error": {"code": str(code), "message": str(message)} as error}:
                if response.status_code == 404 and self.url.endswith(("/api", "/mcp")):
                    message += f" (the server's URL is probably {self.url[:-4]}, without {self.url[-4:]})"
                elif response.status_code == 404 and message.startswith("no route "):
                    message = f"{message.partition(':')[0]}: check the URL; if it is right, {UPGRADE}"
                return TrunklineError(message, code, response.status_code, error.get("details"))
        if response.has_redirect_location:
            cure = f"it redirects to {response.headers['Location']}; use that server's own URL"
        elif response.status_code == 403 and is_sandboxed():  # from the sandbox's proxy
            cure = SANDBOX_CURE
        elif response.status_code in RETRIED_STATUSES:
            cure = "check that the server behind the proxy is running"
        else:
            cure = "check the URL, and any proxy in front of the server"
        answer = f"HTTP {response.status_code} {response.reason_phrase}"
        return TrunklineError(
            f"{self.url} answered {answer}, which is not a Trunkline reply: {cure}", BAD_REPLY, response.status_code
        )

    def _retry_after(self, response: httpx.Response) -> float:
        value = response.headers.get("Retry-After", "0")
        with suppress(ValueError):
            return (
                int(value)
                if value.isdigit()
                else max(0, parsedate_to_datetime(value).timestamp() - self.now_ms() / 1000)
            )
        return 0

    def _unreachable(self, failure: httpx.RequestError) -> TrunklineError:
        route = " through the environment's proxy (see NO_PROXY)" if proxy_for(self.url) else ""
        cause, cure, lasting = diagnose(failure)
        if is_sandboxed() and not (self._reached or lasting):
            cure = SANDBOX_CURE
        elif self.url == LOCAL:
            cure = LOCAL_CURE
        server = "the local server" if self.url == LOCAL else self.url
        return TrunklineError(f"no answer from {server}{route}: {cause}; {cure}", UNREACHABLE)


def pause_before(deadline: float) -> bool:
    """Whether there is time for another poll. A server that is stopping answers at once, so never spin."""
    time.sleep(min(FIRST_PAUSE / 10, max(0.0, deadline - time.monotonic())))
    return time.monotonic() < deadline


class _Busy(Exception):
    """A refusal that may pass."""

    def __init__(self, error: TrunklineError, retry_after: float) -> None:
        self.error, self.retry_after = error, retry_after
