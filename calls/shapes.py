"""What the operations on calls give. Replies are plain dicts; these classes describe them for OpenAPI."""

from rest_framework import serializers as drf

from phonebook.serializers import Agent, Lease, Shape


class Thread(Shape):
    id = drf.IntegerField()
    subject = drf.CharField()
    participants = drf.ListField(child=drf.CharField(), min_length=2, max_length=2)
    members = drf.ListField(child=drf.CharField())
    openedBy = drf.CharField()
    status = drf.ChoiceField(["open", "ended"])
    endedBy = drf.CharField(allow_null=True)
    endNote = drf.CharField(allow_null=True)
    openedAt = drf.IntegerField()
    lastActivityAt = drf.IntegerField()


class Attachment(Shape):
    id = drf.IntegerField()
    name = drf.CharField()
    size = drf.IntegerField()
    sha256 = drf.CharField()


class Message(Shape):
    id = drf.IntegerField()
    threadId = drf.IntegerField()
    sender = drf.CharField()
    recipient = drf.CharField()
    body = drf.CharField()
    kind = drf.ChoiceField(["message", "system"])
    createdAt = drf.IntegerField()
    crossed = drf.IntegerField(allow_null=True)
    attachments = Attachment(many=True)
    members = drf.ListField(child=drf.CharField(), required=False)
    receipts = drf.DictField(child=drf.ChoiceField(["queued", "shown", "acked"]), required=False)
    bodyFile = drf.IntegerField(required=False)
    excerpt = drf.BooleanField(required=False)


class Peer(Shape):
    name = drf.CharField()
    rang = drf.BooleanField()
    lastSeenAt = drf.IntegerField()


class Opened(Shape):
    thread = Thread()
    message = Message(allow_null=True)
    peers = Peer(many=True)


class Stored(Shape):
    message = Message()
    peers = Peer(many=True)
    skipped = drf.IntegerField()


class Sent(Stored):
    unseen = drf.IntegerField()
    messages = Message(many=True, required=False)
    more = drf.IntegerField(required=False)


class Asked(Stored):
    answer = Message(allow_null=True)
    messages = Message(many=True)
    more = drf.IntegerField()


class HungUp(Shape):
    thread = Thread()


class Threads(Shape):
    threads = Thread(many=True)
    more = drf.IntegerField(required=False)


class Messages(Shape):
    messages = Message(many=True)
    more = drf.IntegerField(required=False)


class Inbox(Shape):
    messages = Message(many=True)
    cursor = drf.IntegerField()
    more = drf.IntegerField()
    newestId = drf.IntegerField(required=False)


class Snapshot(Inbox):
    agents = Agent(many=True)
    threads = Thread(many=True)
    leases = Lease(many=True)


class Sender(Shape):
    name = drf.CharField()
    count = drf.IntegerField()


class Summary(Shape):
    unacked = drf.IntegerField()
    unseen = drf.IntegerField()
    newestId = drf.IntegerField()
    senders = Sender(many=True)


class Acked(Shape):
    ackedThroughMessageId = drf.IntegerField()
    skipped = drf.IntegerField()


class Read(Shape):
    message = Message()
    text = drf.CharField(required=False)
    nextOffset = drf.IntegerField(required=False)


class Uploaded(Shape):
    attachment = Attachment()
