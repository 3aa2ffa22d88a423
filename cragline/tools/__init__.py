"""The tool contract, typed errors, the effect ledger and the built-in tools."""
