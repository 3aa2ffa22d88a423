"""A store's calibration: one JSON value among the catalogue's settings."""

from pydantic import ValidationError
from sqlalchemy import select, update

from cragline.core.errors import StoreError
from cragline.policies.calibration import Calibration
from cragline.storage.database import Database
from cragline.storage.tables.catalogue import catalogue

_KEY = "calibration"


def load_calibration(database: Database) -> Calibration | None:
    with database.read() as connection:
        stored = connection.execute(select(catalogue.c.settings)).scalar_one().get(_KEY)
    try:
        return Calibration.model_validate_json(stored) if stored else None
    except ValidationError as error:
        raise StoreError(
            f"The calibration in {database.name} is damaged or from a newer cragline; "
            "upgrade, or remove it with `cragline calibrate --reset`."
        ) from error


def save_calibration(database: Database, calibration: Calibration | None) -> None:
    """None goes back to the shipped defaults."""
    with database.write() as connection:
        settings = dict(connection.execute(select(catalogue.c.settings).with_for_update()).scalar_one())
        settings.pop(_KEY, None)
        if calibration:
            settings[_KEY] = calibration.model_dump_json()
        connection.execute(update(catalogue).values(settings=settings))
