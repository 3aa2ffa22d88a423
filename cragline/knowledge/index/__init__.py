"""The Qdrant index: derived from the catalogue, kept up to date from its change log, and safe to delete."""
