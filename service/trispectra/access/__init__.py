"""Who may call the service, and the record of what they did."""
