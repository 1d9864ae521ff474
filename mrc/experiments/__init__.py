"""Reports, comparisons and sweeps of runs. Nothing here imports TensorFlow."""
