"""The errors that end a command without a traceback."""


class UserError(ValueError):
    """Bad input or settings. The command line shows the message alone and exits with 2."""


class NewerFormat(UserError):
    """A later release stored this file. It is not damaged, so it must be left alone."""


class Diverged(Exception):
    """Training cannot go on with these settings. The message gives advice."""


class RankLost(Exception):
    """Another rank has stopped, so a collective failed."""


class Interrupted(Exception):
    """A signal asked the process to stop."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number
