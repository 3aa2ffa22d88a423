"""The records and errors that everything shares."""
