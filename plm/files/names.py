"""File names as text."""


def readable(name: str) -> str:
    """Make a file's name safe to print or store, by escaping what is not valid Unicode."""
    return name.encode(errors="backslashreplace").decode()
