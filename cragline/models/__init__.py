"""The chat-model adapter and the local encoders."""
