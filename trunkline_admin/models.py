from django.db import models


class Endpoint(models.Model):
    """What one URL of TRUNKLINE_NOTIFY has been told. The news is read from other tables, so a send pays nothing."""

    # The URL is a secret.
    digest = models.CharField(max_length=64, unique=True)
    label = models.TextField()
    # No server sends before this. Moving it on is how one server takes the turn.
    due_at = models.BigIntegerField(default=0)
    # The newest message for the operator that it was told of.
    mail_through = models.BigIntegerField(default=0)
    # Messages below this id were old enough to make their reader stuck.
    stuck_below = models.BigIntegerField(default=0)
    # When the latest loop that it was told of began.
    loops_through = models.BigIntegerField(default=0)
    failures = models.IntegerField(default=0)

    def __str__(self) -> str:
        return self.label
