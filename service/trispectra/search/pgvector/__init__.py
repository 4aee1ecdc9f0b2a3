"""The back end that searches in PostgreSQL, with pgvector."""
