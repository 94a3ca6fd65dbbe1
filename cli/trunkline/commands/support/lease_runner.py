"""`lease run`: a command lives only as long as its lease does."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

from trunkline.commands.support import process_tree
from trunkline.errors import TrunklineError
from trunkline.phone import Phone
from trunkline.shapes import Lease
from trunkline.terminal import output

RENEW_SECONDS = 5.0  # at most; also how soon a revoke is noticed
CHECK_SECONDS = 0.1
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Tenure:
    """One unbroken holding of a lease, renewed by a thread so that a hung request cannot hide its expiry."""

    def __init__(self, phone: Phone, lease: Lease, ttl: int, claim: str) -> None:
        self.phone, self.lease, self.ttl, self.claim = phone, lease, ttl, claim
        self.grace = min(process_tree.GRACE_SECONDS, ttl / 4)
        self._renewed_at = time.monotonic()
        self._refusal: str | None = None
        self._over = threading.Event()
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def loss(self) -> str | None:
        """Why the lease cannot be relied on. It says so early enough to stop a command before the expiry."""
        if time.monotonic() > self._renewed_at + self.ttl - self.grace:
            return self._refusal or "the server did not renew it in time"
        return self._refusal

    def end(self) -> str | None:
        """Release the lease, or say why it had been lost. A last renewal shows that it was ours throughout."""
        self._over.set()
        if loss := self.loss():
            return loss
        try:
            if refusal := self._renew():
                return refusal
            self.phone.release_lease(self.lease["name"], claim=self.claim)
        except TrunklineError as error:
            if error.code != "LEASE_HELD":  # which is what a retried release gets once the next holder has it
                output.warn(f"the lease was not released, and ends within {self.ttl} s: {error.message}")
        return None

    def _keep_renewing(self) -> None:
        while not self._refusal and not self._over.wait(min(RENEW_SECONDS, self.ttl / 4)):
            with suppress(TrunklineError):
                self._refusal = self._renew()

    def _renew(self) -> str | None:
        """The server's reason if it refuses for good. A failure that may pass is raised."""
        started = time.monotonic()
        try:
            self.phone.take_lease(self.lease["name"], ttl=self.ttl, claim=self.claim, fence=self.lease["fence"])
        except TrunklineError as error:
            if error.code in ("UNAUTHORIZED", "LEASE_LOST"):
                return error.message
            raise
        self._renewed_at = started
        return None


def located(command: list[str]) -> list[str]:
    """The command with its program's path, so that a typo fails before any wait for the lease."""
    if (program := shutil.which(command[0])) is None:
        raise TrunklineError(f"cannot run {command[0]!r}: no such program; for a shell line, use: -- sh -c 'LINE'")
    return [program, *command[1:]]


def run(tenure: Tenure, command: list[str]) -> int:
    """The command's exit code, as a shell would give it."""
    signals: list[int] = []
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda received, _frame: signals.append(received))
    try:
        child = subprocess.Popen(command, env={**os.environ, "TRUNKLINE_LEASE_FENCE": str(tenure.lease["fence"])})
    except OSError as error:
        tenure.end()
        raise TrunklineError(f"cannot run {command[0]}: {error.strerror}; check that it is a program") from error
    tree = process_tree.Tree(child.pid)
    with process_tree.tied_to_us(child):
        while not (loss := tenure.loss()) and not signals and child.poll() is None:
            tree.look()
            _wait(child, CHECK_SECONDS)
        if signal.SIGINT in signals and sys.stdin is not None and sys.stdin.isatty():
            _wait(child, tenure.grace)  # the terminal sent Ctrl-C to the command as well
        if loss or signals:
            tree.stop(tenure.grace)
    if loss := loss or tenure.end():
        raise TrunklineError(f"lost the lease {tenure.lease['name']!r} while the command ran: {loss}", "LEASE_LOST")
    code = -signals[0] if signals else child.wait()
    return code if code >= 0 else 128 - code


def _wait(child: subprocess.Popen[bytes], seconds: float) -> None:
    with suppress(subprocess.TimeoutExpired):
        child.wait(seconds)
