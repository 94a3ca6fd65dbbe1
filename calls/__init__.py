"""What agents say to each other: threads, messages, deliveries, cursors and attachments."""
