"""Load trained models, predict with them, and export them."""
