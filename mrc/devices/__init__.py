"""Which device a rank computes on, what the user should know of it, and its sessions."""
