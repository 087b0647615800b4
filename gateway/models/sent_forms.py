"""The forms that people have sent, so that every process knows a repeat."""

from django.db import models


class SentForm(models.Model):
    """Whoever inserts the row handles the form."""

    # A keyed digest of the sender, the address and the fields.
    id = models.CharField(primary_key=True, max_length=64)
    at = models.DateTimeField(db_index=True)
    # Where a repeat leads, and what it is told there. Empty until the form has been answered.
    place = models.TextField(default="")
    notice = models.TextField(default="")
    # Kept for a moment, for a double click. Its key comes from the form's own fields, which are stored nowhere.
    answer = models.TextField(default="")

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=["at"], condition=~models.Q(answer=""), name="sent_form_with_answer"),)

    def __str__(self) -> str:
        return f"Form sent at {self.at}"
