"""The nodes, one a file. Each does its work on the turn, and `edges` decides where the run goes next."""
