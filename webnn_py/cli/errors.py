"""The one kind of failure that the commands report without a traceback."""


class CommandError(Exception):
    """Something the user can put right. The message says what and how."""
