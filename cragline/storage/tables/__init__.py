"""Today's schema, one module for each owner. The migrations say how it came to be."""

from sqlalchemy import MetaData

metadata = MetaData()
