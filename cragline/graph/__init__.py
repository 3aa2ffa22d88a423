"""The graph: its state, its wiring, and one file a node."""
