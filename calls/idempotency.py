"""Idempotency keys: the same key gives the first result, and stores nothing."""

import hashlib
import json
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from calls import sql
from calls.models import RetryKey
from trunkline_core import clock, dialect
from trunkline_core.errors import invalid
from trunkline_core.operations import Caller, S

KEPT_MS = clock.DAY
SWEEP_ROWS = 2_000
# How a reply is cut is not a part of what was sent.
_NOT_CONTENT = {"page_chars"}
_REUSED = "this idempotency key was used for other content: use a new key for each message"
_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def once_per_key(name: str) -> Callable[[S], S]:
    """Stores the key in the transaction of the message, so that neither can exist without the other.

    Stored keys hold a hash of `name` and the service's keywords: so none may be renamed, and a new one has no default.
    """

    def decorate(service: S) -> S:
        @wraps(service)
        def keyed(caller: Caller, **arguments: Any) -> Any:
            if caller.key is None:
                return service(caller, **arguments)
            content = sorted(item for item in arguments.items() if item[0] not in _NOT_CONTENT)
            fingerprint, now = hashlib.sha256(_encode([name, content]).encode()).hexdigest(), clock.now()
            dialect.lock("key", caller.id, caller.key)
            if first := sql.retry_key(caller.id, caller.key, now - KEPT_MS):
                if first[0] != fingerprint:
                    raise invalid("key", _REUSED)
                return json.loads(first[1])
            outcome = service(caller, **arguments)
            if isinstance(outcome, dict):
                sql.save_retry_key(caller.id, caller.key, fingerprint, _encode(outcome), now)
            return outcome

        return cast(S, keyed)

    return decorate


def sweep() -> bool:
    """Drops some expired keys, and says whether more may be due. Ids follow time, so this needs no index."""
    oldest = RetryKey.objects.order_by("id").values("id")[:SWEEP_ROWS]
    deleted, _ = RetryKey.objects.filter(id__in=oldest, created_at__lt=clock.now() - KEPT_MS).delete()
    return deleted > SWEEP_ROWS // 2
