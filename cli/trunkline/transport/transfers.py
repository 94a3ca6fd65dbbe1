"""Files on the wire, with their checksums."""

import hashlib
from collections.abc import Callable, Iterator

from trunkline.errors import BAD_REPLY, TrunklineError
from trunkline.shapes import Attachment
from trunkline.transport.connection import Connection

CHUNK_BYTES = 256 * 1024
TRANSFER_SILENCE_SECONDS = 60.0  # a proxy may take in the whole file before it passes on any

Progress = Callable[[str, int, int], object]  # a file's name, the bytes done, and all its bytes


def upload(connection: Connection, name: str, data: bytes, progress: Progress | None) -> Attachment:
    def chunks() -> Iterator[bytes]:
        for start in range(0, len(data), CHUNK_BYTES):
            yield data[start : start + CHUNK_BYTES]
            if progress:
                progress(name, min(start + CHUNK_BYTES, len(data)), len(data))

    def attempt(_again: bool) -> Attachment:
        reply = connection.send(
            "POST",
            "/attachments",
            params={"name": name, "sha256": hashlib.sha256(data).hexdigest()},
            content=chunks(),
            headers={"Content-Type": "application/octet-stream", "Content-Length": str(len(data))},
            timeout=TRANSFER_SILENCE_SECONDS,
        )
        attachment: Attachment = reply["attachment"]
        return attachment

    return connection.retrying(attempt, connection.retry_seconds)


def download(connection: Connection, attachment: Attachment, progress: Progress | None) -> bytes:
    def attempt(_again: bool) -> bytes:
        path, data = f"/api/attachments/{attachment['id']}", bytearray()
        with connection.http.stream(
            "GET", path, headers={"Accept": "*/*"}, timeout=TRANSFER_SILENCE_SECONDS
        ) as response:
            if not response.is_success:
                connection.reply_of(response)
            for chunk in response.iter_bytes():
                data += chunk
                if progress:
                    progress(attachment["name"], len(data), attachment["size"])
        return bytes(data)

    data = connection.retrying(attempt, connection.retry_seconds)
    if hashlib.sha256(data).hexdigest() != attachment["sha256"]:
        raise TrunklineError(f"{attachment['name']!r} arrived damaged: its checksum differs; try again", BAD_REPLY)
    return data
