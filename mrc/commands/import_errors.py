"""Replace the traceback of a TensorFlow that does not import with `doctor`'s diagnosis."""

from __future__ import annotations

import traceback
from contextlib import contextmanager
from typing import Iterator

from mrc_base.errors import UserError


@contextmanager
def diagnosing_tensorflow() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        failure = _failed_import(error)
        if failure is None:
            raise
        from mrc.commands.doctor.diagnosis import broken_tensorflow
        from mrc.commands.doctor.probes import cause_in

        lines = traceback.format_exception(type(failure), failure, failure.__traceback__)
        raise UserError(str(broken_tensorflow(cause_in("".join(lines))))) from None


def _failed_import(error: BaseException | None) -> BaseException | None:
    """The error of TensorFlow's import, which a caller may have reported as a damaged file."""
    if error is None or (isinstance(error, ModuleNotFoundError) and error.name == "tensorflow"):
        return error
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("tensorflow", "<module>"):
            return error
    return _failed_import(error.__context__)
