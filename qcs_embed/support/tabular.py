"""Cells of tables that a spreadsheet may open."""


def as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def from_text(cell: str) -> str:
    """Undoes as_text."""
    return cell[1:] if as_text(cell[1:]) == cell else cell
