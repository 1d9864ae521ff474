"""Choose each rank's device, warn of problems with GPUs, and configure sessions."""
