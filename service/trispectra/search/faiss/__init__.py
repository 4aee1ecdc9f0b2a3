"""The back end that searches in this process, with FAISS."""
