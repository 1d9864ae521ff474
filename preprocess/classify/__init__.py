"""Classification: files to texts, and a window for each."""
