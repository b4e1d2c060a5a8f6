"""The refusals and messages that several parts of the feature share."""

from app.errors import ServiceError

EMPTY = "the cell is empty. Fill it in, or remove its whole episode"
NOT_A_NUMBER = "the cell is NaN, a missing value. Fill it in, or remove its whole episode"
# A check that rests on likelihood ends with this, so that no valid log is shut out.
AS_IS = "If the file is right, read it with as_is=true"
MEASUREMENT = (
    "is one of many distinct fractions, so the column holds measurements, not labels. Give it as "
    f"state_features, or set action_type to continuous. {AS_IS}"
)
NAME_THE_CHARSET = "Name its charset: a spreadsheet saves cp1252, and latin-1 takes any byte"
UNDECODED = f"has a byte that did not decode as the file was read. {NAME_THE_CHARSET}"
LISTS = "holds a list in each row, where one value is needed"
TWO_READINGS = "could have the day or the month first. Write the year first, as in 2024-01-31"
STRAY_POINT = "has a point, but the decimal mark was given as a comma. Remove thousands separators"
MAX_FRACTIONAL_LABELS = 50
MAX_COLUMNS = 10_000


def quote(value: object, limit: int = 60) -> str:
    """A user's value, cut short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "…")


def no_dataset() -> ServiceError:
    return ServiceError(
        404,
        "dataset_not_found",
        "There is no dataset with this id or name. If it was deleted, upload the file again.",
        field="dataset_id",
    )


def unreadable(detail: str) -> ServiceError:
    return ServiceError(422, "unreadable_file", detail)


def too_large(detail: str) -> ServiceError:
    return ServiceError(413, "dataset_too_large", detail)


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise too_large(
            f"The file has more than {MAX_COLUMNS:,} columns. Put a matrix in one column of lists."
        )


def disk_full() -> ServiceError:
    detail = "The service's disk is nearly full. Delete datasets or jobs that are no longer needed."
    return ServiceError(507, "disk_full", detail)
