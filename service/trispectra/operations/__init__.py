"""The running service: what callers can ask of it, and the thread that commits for them."""
