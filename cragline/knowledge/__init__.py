"""Readers, chunking, the catalogue, the index and search."""
