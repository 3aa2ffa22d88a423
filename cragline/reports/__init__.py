"""How an agent has been doing, from the traces and feedback in its store."""
