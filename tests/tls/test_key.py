"""Where the server's key comes from, how long it lasts, and how it gets into an invite."""

import os
import shutil
from contextlib import ExitStack

import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError

from benchmarks.services import Postgres
from phonebook import models
from phonebook.presence import Presence
from tests.tls.support import Certificate, TlsServer
from trunkline_admin import invitation, tls_key
from trunkline_core import dialect, environment
from trunkline_site.management.commands import serve
from trunkline_site.server import certificate


@pytest.fixture
def start(db, settings, monkeypatch):
    """What `serve` does about TLS before it listens. Afterwards the settings are those of a bare shell."""
    monkeypatch.setattr(serve, "presence", Presence())
    monkeypatch.setattr(serve, "certificate", certificate.Certificate())
    settings.PUBLIC_URL, settings.PORT = "", 4747

    def start(tls, bind="127.0.0.1"):
        settings.TLS, settings.BIND = tls, bind
        serve._prepare_tls()
        settings.TLS, settings.BIND = "off", "127.0.0.1"

    return start


def test_the_pin_outlasts_a_restart_and_a_restore_and_only_the_owner_can_read_the_key(tmp_path):
    first, second = TlsServer(tmp_path / "first"), TlsServer(tmp_path / "second")
    first.admin("list")
    first.file.chmod(0o644)
    with first.serving():
        pin = first.shown_pin()
        assert first.join_line()[:-1] == ["join", first.url, "--pin", pin, "--invite"]
        assert first.admin("backup", "backup.db").returncode == 0
        files = [*first.folder.glob("trunkline.db*"), first.folder / "backup.db"]
        assert len(files) >= 4 and (os.name != "posix" or {file.stat().st_mode & 0o777 for file in files} == {0o600})
        assert pin not in first.admin("rotate-tls").out and first.shown_pin() != pin
    shutil.copyfile(first.folder / "backup.db", second.file)
    with second.serving():
        assert second.shown_pin() == pin and (os.name != "posix" or second.file.stat().st_mode & 0o077 == 0)
    assert "PRIVATE" not in first.log() + str(first.events())


@pytest.mark.cluster
def test_copy_to_carries_the_key_to_several_servers_and_all_follow_a_rotation(tmp_path):
    single = TlsServer(tmp_path / "single")
    with single.serving():
        pin = single.shown_pin()
    with Postgres() as postgres, ExitStack() as stack:
        url = postgres.new_database()
        assert single.run("admin", "copy-to", url).returncode == 0
        servers = [stack.enter_context(TlsServer(tmp_path / name, url).serving()) for name in "ab"]
        assert [server.shown_pin() for server in servers] == [pin, pin]
        new = servers[0].admin("rotate-tls").out.split()[-1]
        assert new != pin and [server.shown_pin() for server in servers] == [new, new]


def test_with_no_server_running_an_invite_has_the_form_that_the_last_one_needed(start):
    plain = "trunkline join http://127.0.0.1:4747 --invite C"
    assert invitation.join_line("C") == plain and not tls_key.stored()
    start("auto")
    pinned = f"trunkline join https://127.0.0.1:4747 --pin {tls_key.stored().pin} --invite C"
    assert invitation.join_line("C") == pinned
    start("off")
    assert invitation.join_line("C") == plain
    start("auto")
    assert invitation.join_line("C") == pinned


def test_an_invite_before_the_first_start_has_the_pin_that_will_be_served(start, settings):
    settings.TLS = "auto"
    line = invitation.join_line("C")
    start("auto")
    assert f"--pin {serve.certificate.pin} " in line


def test_a_running_server_with_its_own_certificate_gives_no_pin(start, settings):
    start("auto")
    settings.TLS = "auto"
    models.Server.objects.create(url="https://phone.example", seen_at=dialect.database_now())
    assert invitation.join_line("C") == "trunkline join https://phone.example --invite C"


def test_rotating_needs_a_key(office):
    assert "TRUNKLINE_TLS=auto" in office.cli("admin", "rotate-tls").err and not tls_key.stored()
    old, done = tls_key.obtain().pin, office.cli("admin", "rotate-tls")
    assert tls_key.stored().pin != old and f"trunkline join --as NAME --pin {tls_key.stored().pin}\n" in done.out


@pytest.mark.parametrize(
    ("tls", "bind", "warnings"),
    [("off", "0.0.0.0", 1), ("off", "::", 1), ("off", "::1", 0), ("off", "localhost", 0), ("auto", "0.0.0.0", 0)],
)
def test_plain_http_beyond_loopback_is_warned_of(start, capsys, tls, bind, warnings):
    start(tls, bind)
    assert capsys.readouterr().err.count("in the clear") == warnings


@pytest.mark.parametrize(
    ("variables", "public_url", "words"),
    [
        ({"TRUNKLINE_TLS": "yes"}, "", "off or auto"),
        ({"TRUNKLINE_TLS_CERT": "a"}, "", "set both"),
        ({"TRUNKLINE_TLS": "auto", "TRUNKLINE_TLS_CERT": "a", "TRUNKLINE_TLS_KEY": "b"}, "", "unset one"),
        ({"TRUNKLINE_TLS": " Auto "}, "http://phone.lan", "write https://"),
    ],
)
def test_settings_that_do_not_fit_together(monkeypatch, variables, public_url, words):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=words):
        environment.tls(public_url)


def test_each_fault_in_the_users_own_files_is_named(tmp_path, settings):
    good, other, locked = (Certificate(tmp_path, name) for name in ("good", "other", "locked"))
    locked.write_key(BestAvailableEncryption(b"secret"))
    for settings.TLS_CERT, settings.TLS_KEY, words in [
        (tmp_path / "missing", good.key_file, "cannot read TRUNKLINE_TLS_CERT"),
        (good.file, tmp_path, "cannot read TRUNKLINE_TLS_KEY"),
        (good.file, other.key_file, "is not the key of"),
        (good.key_file, good.file, "both as PEM"),
        (locked.file, locked.key_file, "has a passphrase"),
    ]:
        with pytest.raises(CommandError, match=words):
            certificate.Certificate().use_own()
