"""What a run's nodes stand on: the gate, the calls that pass it, the journal, writes, hooks and masking."""
