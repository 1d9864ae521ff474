"""Fine-tune BERT for machine reading comprehension."""

__version__ = "0.1.0"
