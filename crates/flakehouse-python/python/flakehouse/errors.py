"""What Flakehouse raises."""


class Error(Exception):
    """Any failure of Flakehouse."""


class InputError(Error, ValueError):
    """A file, a name or a value is wrong, and nothing was stored. The command exits with 3."""


class QueryError(InputError):
    """SQL, or a named query's name or parameters, are wrong."""


class StoreError(Error, OSError):
    """The store failed, or memory ran out. The call can be made again. The command exits with 4."""


class FlakehouseWarning(UserWarning):
    """The work is done, but the project is empty, a file was set aside, a model failed, or uploads disagree."""
