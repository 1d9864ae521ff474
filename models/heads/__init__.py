"""What each kind of task puts on top of the encoder."""
