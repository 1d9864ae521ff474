"""Build Horovod for the TensorFlow that is installed. Nothing here imports either of them."""
