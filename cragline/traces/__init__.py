"""Replaying a recorded run: as it was, with changes, or under a later release."""
