"""A recipe's results as blocks, which are written as Markdown and as one self-contained web page."""
