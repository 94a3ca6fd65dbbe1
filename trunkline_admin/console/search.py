"""What a search means: its terms, the messages that hold them all, and where they stand in a text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Exists, OuterRef, Q, QuerySet

from calls.models import Attachment, Message
from calls.search_index import BODIES
from trunkline_admin.console import long_bodies
from trunkline_core import dialect
from trunkline_core.stored_text import pack

# How much of the bodies that travelled as files one call of `matching_messages` should read.
FILES_PER_STEP = 100
BYTES_PER_STEP = 8 * 2**20
WORDS_LOOKED_UP = 5
EXCERPT_CHARS = 180
LEAD_CHARS = 40
EXCERPT_PIECES = 3

_PHRASE_OR_WORD = re.compile(r'"([^"]+)"(?!\S)|(\S+)')


@dataclass(frozen=True)
class Term:
    """One word, or the words of a quoted phrase. It matches in any case, with any white space between the words."""

    words: tuple[str, ...]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(r"\s+".join(map(dialect.in_any_case, self.words)))

    def in_field(self, field: str) -> Q:
        """Finds each word by `mentions`, as the agents' search does. The slower pattern only checks a phrase."""
        each_word = Q(*((f"{field}__mentions", word) for word in self.words))
        return each_word & Q((f"{field}__regex", pack(self.pattern.pattern))) if self.words[1:] else each_word


def terms_of(query: str) -> list[Term]:
    found = ((phrase or word).split() for phrase, word in _PHRASE_OR_WORD.findall(query))
    return list(dict.fromkeys(Term(tuple(words)) for words in found if words))


def narrowed(messages: QuerySet[Message], terms: list[Term], below: int) -> QuerySet[Message] | None:
    """Those that can hold the terms, if the index leaves few. It covers no file, so all messages with one stay."""
    for word in sorted({word for term in terms for word in term.words}, key=len, reverse=True)[:WORDS_LOOKED_UP]:
        if (candidates := BODIES.candidates(word, below)).are_all:
            by_body = Message.objects.filter(id__in=candidates.ids).values("id")
            return messages.filter(id__in=by_body.union(Attachment.objects.values("message")))
    return None


def matching_messages(messages: QuerySet[Message], among: range, terms: list[Term]) -> QuerySet[Message]:
    """Narrows messages to those with an id in `among` that hold each term: in the body, or in a file's name.

    A body that travelled as a file is read here, because PostgreSQL cannot match in bytes that may not be text.
    """
    messages = messages.filter(id__gte=among.start, id__lt=among.stop)
    if not terms:
        return messages
    in_long_body: dict[Term, list[int | None]] = {term: [] for term in terms}
    for file in _body_files(among).filter(Exists(messages.filter(id=OuterRef("message")))):
        text = long_bodies.text_of(file)
        for term in terms:
            if term.pattern.search(text):
                in_long_body[term].append(file.message_id)
    files = Attachment.objects.filter(message__gte=among.start, message__lt=among.stop)
    for term in terms:
        in_name = Q(id__in=files.filter(term.in_field("name")).values("message"))
        messages = messages.filter(term.in_field("body") | in_name | Q(id__in=in_long_body[term]))
    return messages


def affordable(among: range) -> range:
    """The newest part of a range of message ids whose long bodies one step of a search can read."""
    total = 0
    newest_first = _body_files(among).order_by("-message_id").values_list("message_id", "size")
    for count, (message_id, size) in enumerate(newest_first[:FILES_PER_STEP], 1):
        total += size
        if total >= BYTES_PER_STEP or count == FILES_PER_STEP:
            return range(message_id, among.stop)
    return among


def hits(text: str, terms: Sequence[Term]) -> Iterator[re.Match[str]]:
    """In the order of the text. Of two terms that start at the same place, the longer is the hit."""
    patterns = sorted((term.pattern.pattern for term in terms), key=len, reverse=True)
    return re.finditer("|".join(patterns), text) if terms else iter(())


def excerpt(text: str, terms: Sequence[Term]) -> str:
    """One line with the text around the first hit of each term, or with the start of the text."""
    spans = sorted(hit.span() for term in terms if (hit := term.pattern.search(text))) or [(0, 0)]
    pieces: list[range] = []
    for first, last in spans:
        start = max(0, first - LEAD_CHARS)
        if pieces and start <= pieces[-1].stop:
            pieces[-1] = range(pieces[-1].start, max(pieces[-1].stop, last))
        elif len(pieces) < EXCERPT_PIECES:
            pieces.append(range(start, max(last, start + EXCERPT_CHARS)))
    line = " … ".join(" ".join(text[piece.start : piece.stop].split()) for piece in pieces)
    return f"{'…' if pieces[0].start else ''}{line}{'…' if pieces[-1].stop < len(text) else ''}"


def _body_files(among: range) -> QuerySet[Attachment]:
    return Attachment.objects.filter(is_body=True, message__gte=among.start, message__lt=among.stop)
