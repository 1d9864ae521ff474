"""The run folder: its names, and the one writer and reader of it."""
