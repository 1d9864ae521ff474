"""Text or HDF5 shards to masked pairs of segments. docs/pretraining.md describes both."""
