"""What one running process needs: its settings, log, metrics and batching threads."""
