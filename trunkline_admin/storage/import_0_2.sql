-- Fills an empty database of ours from the attached database `old`, which 0.2 wrote.
-- The functions stored_text and moment, and the table `import`, come from importing.py.

PRAGMA main.journal_mode = OFF;
PRAGMA main.synchronous = OFF;
BEGIN;

-- 0.2 still delivers the mail of a thread that was deleted by hand, so that thread gets a stand-in.
CREATE TEMP TABLE all_threads AS
SELECT id, subject, participantA, participantB, endedBy, endNote, moment(openedAt) AS openedAt,
       moment(lastActivityAt) AS lastActivityAt,
       CASE WHEN status = 'ended' THEN moment(COALESCE(endedAt, lastActivityAt)) END AS endedAt
FROM old.threads
UNION ALL
SELECT threadId, '(no subject)', sender, recipient, NULL, NULL, moment(MIN(createdAt)), moment(MIN(createdAt)), NULL
FROM old.messages WHERE threadId NOT IN (SELECT id FROM old.threads) GROUP BY threadId;

-- Revoking deleted only the agent's own row, so other tables hold names that are gone.
CREATE TEMP TABLE names (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, cursor INTEGER NOT NULL DEFAULT 0);
INSERT OR IGNORE INTO names (name) SELECT name FROM old.agents ORDER BY createdAt, name;
INSERT OR IGNORE INTO names (name)
SELECT participantA FROM all_threads UNION SELECT participantB FROM all_threads UNION SELECT endedBy FROM all_threads
UNION SELECT sender FROM old.messages UNION SELECT recipient FROM old.messages UNION SELECT usedBy FROM old.invites;
UPDATE names SET cursor = COALESCE(
    (SELECT MAX(CAST(ackedThroughMessageId AS INTEGER), 0) FROM old.cursors WHERE agent = names.name), 0);

INSERT INTO phonebook_agent (id, name, token_hash, status, created_at, last_seen_at, revoked_at)
SELECT n.id, stored_text(CAST(n.name AS BLOB)), a.tokenHash, stored_text(CAST(a.status AS BLOB)),
       moment(a.createdAt), moment(a.lastSeenAt), CASE WHEN a.name IS NULL THEN import.now END
FROM import, names n LEFT JOIN old.agents a ON a.name = n.name;

INSERT INTO calls_cursor (agent_id, acked_through) SELECT id, cursor FROM names;

INSERT INTO phonebook_invite (id, code_hash, pinned_name, created_at, expires_at, used_by_id, used_at)
SELECT i.id, i.codeHash, stored_text(CAST(i.pinnedName AS BLOB)), moment(i.createdAt), moment(i.expiresAt), n.id,
       CASE WHEN COALESCE(i.usedBy, i.usedAt) IS NOT NULL THEN moment(i.usedAt) END
FROM old.invites i LEFT JOIN names n ON n.name = i.usedBy;

INSERT INTO calls_thread (id, subject, is_group, opened_at, last_activity_at, ended_at, ended_by_id, end_note)
SELECT t.id, stored_text(CAST(t.subject AS BLOB)), 0, t.openedAt, t.lastActivityAt, t.endedAt, n.id,
       stored_text(CAST(t.endNote AS BLOB))
FROM all_threads t LEFT JOIN names n ON n.name = t.endedBy;

INSERT INTO calls_participant (thread_id, position, agent_id, peer_id, open_hour)
SELECT t.id, seat.position, IIF(seat.position, b.id, a.id), IIF(seat.position, a.id, b.id),
       CASE WHEN t.endedAt IS NULL THEN t.lastActivityAt / import.hour END
FROM import, all_threads t JOIN names a ON a.name = t.participantA JOIN names b ON b.name = t.participantB
JOIN (SELECT 0 AS position UNION ALL SELECT 1) seat ON seat.position = 0 OR a.id != b.id;

-- CROSS JOIN keeps the messages as the outer loop, so that they are read and written in the order of their ids.
INSERT INTO calls_message (id, thread_id, sender_id, kind, created_at, has_files, body)
SELECT m.id, m.threadId, s.id, m.kind, CAST(m.createdAt AS INTEGER), 0, stored_text(CAST(m.body AS BLOB))
FROM old.messages m CROSS JOIN names s ON s.name = m.sender ORDER BY m.id;

-- Acked mail counts as shown, and unacked mail does not. 0.2 kept no time for an ack, so the message's stands in.
INSERT INTO calls_delivery (message_id, agent_id, thread_id, sender_id, shown_at, acked_at, acked_after)
SELECT m.id, r.id, m.threadId, s.id,
       CASE WHEN m.id <= r.cursor THEN CAST(m.createdAt AS INTEGER) END,
       CASE WHEN m.id <= r.cursor THEN CAST(m.createdAt AS INTEGER) END,
       CASE WHEN m.id <= r.cursor THEN r.cursor END
FROM old.messages m CROSS JOIN names r ON r.name = m.recipient CROSS JOIN names s ON s.name = m.sender ORDER BY m.id;

-- Ids never come again, not even those of rows that were deleted.
CREATE TEMP TABLE used (name TEXT, seq INTEGER);
INSERT INTO used SELECT name, seq FROM main.sqlite_sequence;
INSERT INTO used SELECT 'calls_message', cursor FROM names;
INSERT INTO used
SELECT ours.column2, seq FROM old.sqlite_sequence
JOIN (VALUES ('invites', 'phonebook_invite'), ('threads', 'calls_thread'), ('messages', 'calls_message')) ours
ON ours.column1 = name;
DELETE FROM main.sqlite_sequence;
INSERT INTO main.sqlite_sequence (name, seq) SELECT name, MAX(seq) FROM used GROUP BY name;

COMMIT;
