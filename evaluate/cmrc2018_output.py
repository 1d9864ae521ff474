"""The classic API's decoder, under the name that CMRC 2018 scripts import."""

from evaluate.DRCD_output import write_predictions

__all__ = ["write_predictions"]
