"""Searching: a cache of the database in FAISS, or pgvector, and the ranking that both share."""
