"""Looking at runs after the fact: their tables and pages. Nothing here needs TensorFlow."""
