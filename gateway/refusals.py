"""What a person is told when the runtime will not do as they asked."""


class Refused(Exception):
    """Nothing has changed. The message says why, and is fit to show."""


class NotPermitted(Refused):
    """This person may not do it, though another might."""


class NotFound(Refused):
    """There is nothing of that name or id."""
