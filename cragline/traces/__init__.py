"""What is done with a recorded run: replaying it, and showing it as text or a page."""
