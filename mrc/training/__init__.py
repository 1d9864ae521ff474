"""The session loop, its checkpoints and the run folder."""
