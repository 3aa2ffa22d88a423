"""The database, its migrations and its leases."""
