import pytest

from calls.search_index import BODIES, SUBJECTS
from tests.in_process import ids, refused
from trunkline_admin.storage import indexing
from trunkline_core import dialect


def found(agent, text, **fields):
    return ids(agent.search(text=text, **fields)["messages"])


def update_index():
    if dialect.POSTGRES:
        dialect.rows("SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL enable_seqscan = off")
    indexing.build()
    for index in () if dialect.POSTGRES else (BODIES, SUBJECTS):
        index.add_batch(10_000)


@pytest.mark.parametrize(
    ("text", "hit", "miss"),
    [
        ("libssl.so", "cannot open LibSSL.so.3", "libsslxso"),
        ("100%", "disk at 100% again", "100 times"),
        ("a_b", "A_B", "axb"),
        ("[x]", "- [X] done", "x"),
        ("a*b", "a*b", "aab"),
        ("a?", "a?", "ab"),
        ("c:\\tmp\\", "C:\\TMP\\x", "c:tmp"),
        ("it's", "IT'S", "its"),
        ("a\nb", "a\nb", "a b"),
        ("^(a|b)+$", "^(A|B)+$", "a"),
        ("构建失败", "昨天构建失败了", "构建成功"),
        ("败", "失败", "成功"),
        ("\U0001f4de", "ring \U0001f4de", "ring \U0001f4df"),
        ("École", "une éCOLE", "une ecole"),
        ("école", "UNE ÉCOLE", "une ècole"),
        ("ошибка", "ОШИБКА сборки", "ошибки"),
        ("ОШИБКА", "это ошибка", "ОШИБКИ"),
        ("ΟΔΟΣ", "οδος", "οδοι"),
        ("größe", "GRÖẞE", "grösse"),
        ("İZMİR", "İzmİr", "Ankara"),
        ("é[a-c]", "É[A-C]", "éb"),
        ("é*?", "É*?", "éab"),
        ("é%_\\", "É%_\\", "éab\\"),
        ("é]^", "É]^", "é]"),
    ],
    ids=ascii,
)
def test_it_finds_substrings_in_any_case_and_no_sign_is_special(ann, ben, thread, text, hit, miss):
    wanted = ann.write(thread, hit)
    ann.write(thread, miss)
    assert found(ben, text) == [wanted]
    update_index()
    assert found(ben, text) == [wanted]


def test_it_looks_in_ones_own_threads_newest_first(ann, ben, cat, thread, group):
    first, second, third = ann.write(thread, "key"), cat.write(group, "key"), ben.write(thread, "key")
    ann.write(ann.thread_with(cat), "key")
    assert found(ben, "key") == [third, second, first]
    assert found(ben, "key", threadId=thread) == [third, first]
    assert found(ben, "key", limit=2) == [third, second]
    assert found(ben, "key", beforeId=second) == [first]


def test_from_picks_a_writer_also_a_revoked_one_or_the_operator(office, ann, ben, thread):
    from_ann, from_ben = ann.write(thread, "key"), ben.write(thread, "key")
    from_operator = office.say(threadId=thread, body="key")["message"]["id"]
    office.revoke(name="ann")
    for name, message in {"ann": from_ann, "ben": from_ben, "operator": from_operator}.items():
        assert found(ben, "key", **{"from": name}) == [message]
    with refused("NOT_FOUND", '"ben"'):
        found(ben, "key", **{"from": "benn"})


@pytest.mark.parametrize(("text", "hit"), [("needle", "NEEDLE"), ("ошибка", "ОШИБКА"), ("n" * 200, "N" * 200)], ids=len)
def test_an_excerpt_is_short_and_holds_the_hit(ann, ben, thread, text, hit):
    message = ann.write(thread, f"{'x' * 30_000}{hit}{'y' * 30_000}")
    (excerpt,) = ben.search(text=text)["messages"]
    assert excerpt["excerpt"] and hit in excerpt["body"] and len(excerpt["body"]) < 400
    assert ben.ack(throughMessageId=message)["skipped"] == 1
