"""The parts behind `cragline.models.local`. Importing them is slow, so that module does it on first need."""
