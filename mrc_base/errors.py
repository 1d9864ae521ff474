"""The error that users can mend themselves."""


class UserError(ValueError):
    """Bad input or settings. The command line shows the message alone and exits with 2."""
