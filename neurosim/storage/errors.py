"""Errors in reading a project file. `load_project` converts them to `UserError` with the file name."""


class ProjectFileError(Exception):
    """The file cannot be opened. The message is appended to the file name: "is cut short. ..."."""


class SchemaError(Exception):
    """The file is intact but violates the schema. The message is a clause that names the violation."""


def require_valid(condition: object, message: str) -> None:
    if not condition:
        raise SchemaError(message)
