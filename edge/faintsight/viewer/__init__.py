"""The local web page that shows a live link or a recording."""
