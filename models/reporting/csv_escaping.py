"""Protection against formula injection in CSV files that are opened in a spreadsheet."""

import re

# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one, regardless of quoting.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[=+@-])')


def escape_formulas(text: str) -> str:
    """Insert an apostrophe wherever a spreadsheet would start to parse a formula.

    Parameters
    ----------
    text : str
        The content of one text cell. Do not pass formatted numbers: a leading minus sign is escaped.

    Returns
    -------
    str
        Text that stays text whether the list separator is a comma or a semicolon.
    """
    return _FORMULA_START.sub(r"\1'", text)
