"""The fixed limits. docs/limits.md states them for users."""

LARGEST_ID = 2**63 - 1

BODY_CHARS = 65_536
SUBJECT_CHARS = 200
STATUS_CHARS = 200
NOTE_CHARS = 2_000
KEY_CHARS = 200
SEARCH_CHARS = 200
FILE_NAME_CHARS = 255
LEASE_NAME_CHARS = 200
LEASE_SECONDS = 7 * 24 * 3600
LEASES_PER_AGENT = 200
ROLES_PER_AGENT = 16

GROUP_MEMBERS = 16
FILES_PER_MESSAGE = 10
UNSENT_UPLOADS = 100
BATCH_MESSAGES = 500
PAGE_CHARS = 10_000_000

WAIT_MS = 60_000
PARKED_PER_AGENT = 1_000

HEADER_BYTES = 16 * 2**10
REQUEST_BYTES = 2**20
# Of uploads above that size. Each is held in memory, and the others wait their turn.
UPLOADS_AT_ONCE = 3
# For the headers, and again for the body, which earns another second with every 32 KiB.
REQUEST_SECONDS = 30
BYTES_PER_EXTRA_SECOND = 32 * 2**10
