"""A listing is one page, which ends with the command for the next."""

import pytest

from tests.cli.support import follow, out, reply, voicemail
from trunkline.commands.support import listing

PAGE_CHARS = 500


@pytest.fixture
def crowd(ann, ben, cat, monkeypatch):
    """More threads, agents and leases than a small page holds."""
    monkeypatch.setattr(listing, "PAGE_CHARS", PAGE_CHARS)
    monkeypatch.setattr(listing, "MORE_THAN_A_PAGE", 4)
    for number in range(5):
        voicemail(ann, ben, "needle " * 30, "s" * 200)
        ann.lease_take(name=f"paged {number}", note="n" * 150 * number, ttlSeconds=60)
    for agent in (ann, ben, cat):
        agent.checkin(status="s" * 200)


@pytest.mark.parametrize(
    ("words", "field", "key"),
    [("threads", "threads", "#{id} "), ("phonebook", "agents", "{name} "), ("lease list", "leases", "{name} ")],
)
def test_the_pages_together_are_the_whole_list(ann, crowd, words, field, key):
    whole = reply(ann.cli(*words.split(), "--json"))[field]
    lines, seen = out(ann.cli(*words.split())), []
    while " more - run: " in lines[-1]:
        *page, footer = lines
        seen += page
        assert len(page) == 1 or len("\n".join(page)) <= PAGE_CHARS
        assert footer.startswith(f"{len(whole) - len(seen)} more")
        lines = out(follow(ann, footer))
    assert seen, "the list must not fit on one page"
    assert all(line.startswith(key.format(**row)) for line, row in zip(seen + lines, whole, strict=True))


def test_the_next_page_of_threads_keeps_the_filter_and_the_limit(office, ann, ben):
    ended = [ann.thread_with(ben) for _ in range(2)]
    for thread in ended:
        office.later()
        out(ann.cli("hangup", thread))
    voicemail(ann, ben, "still open")
    first, footer = out(ann.cli("threads", "--ended", "--limit", 1))
    assert footer.endswith("trunkline threads --ended --limit 1 --skip 1")
    assert [line.split()[0] for line in (first, out(follow(ann, footer))[0])] == [f"#{ended[1]}", f"#{ended[0]}"]


@pytest.mark.parametrize("words", ["threads", "phonebook", "lease list"])
def test_a_skip_past_the_end_says_so(ann, words):
    done = ann.cli(*words.split(), "--skip", 5000)
    assert out(done) == [] and done.err.endswith(f"for the first page, run: trunkline {words}\n")


def test_search_results_are_a_page_too(ann, crowd):
    *page, footer = out(ann.cli("search", "needle", "--limit", 100))
    assert len("\n".join(page)) <= PAGE_CHARS and footer.endswith(f"--before {page[-1].split()[0][1:]}")
