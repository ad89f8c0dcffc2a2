"""A recipe's results as blocks, which are written as Markdown and as a web page."""
