"""Language as code can read it: sentences, terms and quantities."""
