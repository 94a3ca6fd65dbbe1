"""Today's code on a database that release 0.3.0 wrote."""

from tests.upgrade.released import cast, cut_to, views

LAST_ID = 9


def test_it_opens_and_is_sound(released):
    assert released.admin("list").returncode == 0
    checked = released.admin("check")
    assert checked.returncode == 0, checked.out + checked.err


def test_every_agent_reads_what_it_read_under_the_release(released):
    known = released.known
    with released.answering():
        assert cut_to(known["views"], views(released, known["tokens"])) == known["views"]
        _, ben, *_ = cast(released)
        assert [ben.http.get(f"/api/attachments/{key}").content for key in (1, 2)] == [
            b"\0\xff\r\n",
            b"caf\xc3\xa9\r\n",
        ]


def test_a_stored_key_still_gives_its_first_reply_and_stores_nothing(released):
    keyed = released.known["keyed"]
    assert set(keyed) >= {"call", "send", "send-in-thread", "ask", "hangup"}
    with released.answering():
        ann, *_ = cast(released)
        for key, first in keyed.items():
            headers = {"Idempotency-Key": key}
            again = ann.ok("POST", first["path"], first["status"], json=first["fields"], headers=headers)
            assert cut_to(first["reply"], again) == first["reply"], key
            other = {**first["fields"], "note" if key == "hangup" else "body": "other"}
            assert (
                "other content" in ann.ok("POST", first["path"], 422, json=other, headers=headers)["error"]["message"]
            )
    assert released.query("SELECT MAX(id) FROM calls_message") == [(LAST_ID,)]


def test_work_goes_on_where_it_was(released):
    known = released.known
    with released.answering():
        ann, ben, cal, gone = cast(released)
        ben.ack(LAST_ID)
        assert ben.bodies() == ["unshown \uffff", "unshown question", "by name"]
        assert ann.send(2, "after the upgrade")["id"] == LAST_ID + 1
        assert cal.bodies() == ["to both", "unshown \uffff", "after the upgrade"]
        assert "looping" in cal.ok("POST", "/messages", 403, json={"threadId": 2, "body": "x"})["error"]["message"]
        gone.ok("GET", "/inbox", 401)
        assert ann.ok("POST", "/register", 201, json={"inviteCode": known["invite"]})["name"] == "dee"
        assert ann.http.post("/api/leases", json={"name": "ci/runner"}).status_code == 409
        ben.ok("POST", "/leases/release", json={"name": "ci/runner"})
        assert ann.ok("POST", "/leases", json={"name": "ci/runner"})["lease"]["fence"] > known["lease"]["fence"]
