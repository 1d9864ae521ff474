"""Multiple choice: from files to a window for each option."""
