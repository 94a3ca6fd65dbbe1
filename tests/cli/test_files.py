import random
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cli.support import out, refusal, reply, unacked, voicemail
from tests.proxy import cut_reply, drop_reply, rewrite
from trunkline import TrunklineError
from trunkline.commands.save import safe_name, write_new


@pytest.mark.parametrize(
    "data",
    [b"+ a line of a long patch\n" * 60_000, b"caf\xe9", b"a\0b", "語".encode() * 65_537],
    ids=["long", "latin-1", "nul", "one-too-many"],
)
def test_any_piped_body_is_read_back_exactly(ann, ben, data):
    out(ann.cli("send", "--thread", ann.thread_with(ben), stdin=data))
    number = ben.mail()[-1]["id"]
    assert f"the body of #{number} came as a file - run: trunkline read {number}" in out(ben.cli("inbox"))
    assert ben.cli("read", number).stdout == data


def test_the_longest_body_still_travels_as_text(ann, ben):
    out(ann.cli("send", "--thread", ann.thread_with(ben), stdin="🙂".encode() * 65_536))
    assert unacked(ben) == ["🙂" * 65_536]


def test_files_are_attached_and_saved_without_overwriting(ann, ben, tmp_path):
    files = {"fix é&#.patch": random.Random(1).randbytes(700_000), "empty": b""}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    out(ann.cli("send", "--thread", ann.thread_with(ben), *(f"--attach={tmp_path / name}" for name in files)))
    number, folder = ben.mail()[-1]["id"], tmp_path / "in" / "new"
    lines = out(ben.cli("inbox"))
    assert 'attached: "fix é&#.patch" (683.6 KiB)' in lines
    assert f"for the files of #{number}, run: trunkline save {number}" in lines
    out(ben.cli("save", number, "--dir", folder))
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == files
    again = reply(ben.cli("save", number, "--dir", folder, "--json"))["saved"]
    assert again == [str(folder / "fix é&#-1.patch"), str(folder / "empty-1")]
    assert "choose another --dir" in refusal(ben.cli("save", number, "--dir", tmp_path / "empty"))


def test_a_piped_body_is_kept_beside_an_attachment(ann, ben, tmp_path):
    (tmp_path / "log").write_text("x")
    out(ann.cli("send", "--thread", ann.thread_with(ben), "--attach", tmp_path / "log", stdin=b"see the log"))
    assert unacked(ben) == ["see the log"]


def test_files_past_the_limits_are_refused(alice, bob, tmp_path):
    thread, big = alice.thread_with(bob), tmp_path / "big"
    big.write_bytes(bytes(40 * 2**20))
    assert "PAYLOAD_TOO_LARGE" in refusal(alice.cli("send", "--thread", thread, "--attach", big))
    assert "at most 10" in refusal(alice.cli("send", "--thread", thread, *[f"--attach={big}"] * 11))
    assert "cannot read" in refusal(alice.cli("send", "--thread", thread, "--attach", tmp_path))
    assert bob.bodies() == []


def test_saving_a_message_without_files_names_read(ann, ben):
    number = voicemail(ann, ben, "text")["id"]
    assert f"trunkline read {number}" in refusal(ben.cli("save", number))


def test_a_transfer_is_retried_and_a_damaged_one_is_refused(alice, bob, proxy, phone_of):
    phone = phone_of(alice, proxy.url)
    proxy.then(drop_reply)
    attachment = phone.upload("notes", b"the true content")
    phone.call("bob", "s", attachments=[attachment["id"]])
    proxy.then(cut_reply)
    assert phone.download(attachment) == b"the true content"
    proxy.then(rewrite(lambda raw: raw.replace(b"true", b"fake")))
    with pytest.raises(TrunklineError, match="checksum"):
        phone.download(attachment)


PIECES = st.sampled_from(["..", ".", "/", "\\", "C:", " ", "nul", "COM1", "\0", "\n", "-", "語" * 90, "\ud800"])


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(PIECES | st.characters(), max_size=8).map("".join))
def test_any_name_becomes_one_ordinary_file(name):
    safe = safe_name(name)
    assert PurePosixPath(safe).name == PureWindowsPath(safe).name == safe
    assert safe.strip(". ") and safe[-1] not in ". " and len(safe.encode()) < 250 and "\0" not in safe
    assert safe.partition(".")[0].strip().upper() not in ("NUL", "COM1")


@pytest.mark.parametrize("name", ["fix.patch", "Makefile", ".gitignore", "a b.tar.gz", "console.log", "图.png"])
def test_an_ordinary_name_is_kept(name):
    assert safe_name(name) == name


def test_a_dangling_link_is_not_followed(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.txt").symlink_to(tmp_path / "outside")
    assert write_new(tmp_path / "in", "a.txt", b"x").name == "a-1.txt" and not (tmp_path / "outside").exists()


def test_a_tilde_that_the_shell_left_alone_is_the_home_folder(ann, ben, tmp_path):
    home = {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}
    (tmp_path / "a.log").write_bytes(b"log")
    out(ann.cli("send", "--thread", ann.thread_with(ben), "--attach=~/a.log", **home))
    out(ben.cli("save", ben.mail()[-1]["id"], "--dir=~/in", **home))
    assert (tmp_path / "in" / "a.log").read_bytes() == b"log"
