"""Read options, and the error raised when a file has more than one valid interpretation."""

from dataclasses import dataclass

from neurosim.core.errors import UserError

ONE_COLUMN = "none"
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " ", "none": ONE_COLUMN}
DECIMAL_MARKS = {"point": ".", "comma": ","}
ENCODINGS = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1257": "Baltic",
    "mac_roman": "Western European (Mac)",
    "cp932": "Japanese",
    "gb18030": "Chinese",
    "cp949": "Korean",
}


@dataclass(frozen=True)
class ReadOptions:
    """Parser options. An option that is `None` is inferred from the file."""

    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    # 1-based, as in a spreadsheet; 0 means that there is no header.
    header_row: int | None = None
    day_first: bool | None = None
    # For rows with the wrong cell count: "skip" them, or "pad" them with missing values.
    uneven_rows: str | None = None
    unreadable_as_missing: bool = False
    text_columns: tuple[str, ...] = ()
    merge_labels: bool = True
    # Disables the removal of unit rows below the header, and of totals and footnotes below the data.
    keep_all_rows: bool = False
    # Converts dates with a UTC offset to UTC. Otherwise they keep their local clock time.
    convert_to_utc: bool = False
    # Disables reading sentinels such as -999 as missing, and postal or product codes as categories.
    keep_codes: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, *DECIMAL_MARKS.values()):
            raise UserError(f'The decimal mark must be "." or ",", not "{self.decimal}".')
        if self.separator not in (None, ONE_COLUMN) and len(self.separator or "") != 1:
            raise UserError(f'The separator must be one character, such as ";", not "{self.separator}".')


@dataclass(frozen=True)
class ReadAlternative:
    label: str
    options: ReadOptions


class AmbiguousFormatError(UserError):
    """An ambiguity that is resolved by reading again with the options of one of `alternatives`.

    `text` is the question alone; `str(error)` appends the command-line flags that resolve it.
    """

    def __init__(self, cause: str, request: str, flags: str, *alternatives: ReadAlternative) -> None:
        self.cause = cause
        self.text = f"{cause} {request}"
        self.alternatives = alternatives
        super().__init__(f"{self.text} On the command line, add {flags}.")
