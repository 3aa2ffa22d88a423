"""Pure decisions, with no I/O."""
