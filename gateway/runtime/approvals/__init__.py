"""What approvers do: vote, edit, resolve and roll back."""
