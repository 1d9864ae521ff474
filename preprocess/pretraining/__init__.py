"""Text or HDF5 shards to masked pairs of segments. docs/other-tasks.md describes both."""
