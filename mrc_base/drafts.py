from mrc_base.files import *  # noqa: F403
