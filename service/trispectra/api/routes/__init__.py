"""A route parses, calls one method and shapes the reply."""
