"""Everything that happens between two training steps. base.py has the interface."""
