"""The gate, the journal, traces and replay."""
