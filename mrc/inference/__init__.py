"""Load a trained model once and answer with it; export it."""
