"""The run folder: its files, and the only code that writes and reads them."""
