"""NVIDIA's HDF5 shards, which hold windows that are ready masked."""
