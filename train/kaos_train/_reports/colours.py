"""The colours used in the plots of all reports."""

BLUE = "#14539a"
ORANGE = "#d1603d"
GREY = "#9aa3ad"
INK = "#22272e"  # near-black, for titles and labels
FAINT = "#5c6570"  # dark grey, for secondary text and reference lines
GRID = "#e3e6ea"
