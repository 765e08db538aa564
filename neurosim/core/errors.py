"""The exception type whose message is shown to users verbatim."""


class UserError(Exception):
    """A problem that the user can fix. The message says what happened and what to do."""
