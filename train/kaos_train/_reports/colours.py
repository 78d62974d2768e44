"""The colours that the reports' pictures share."""

BLUE = "#14539a"
ORANGE = "#d1603d"
GREY = "#9aa3ad"
INK = "#22272e"
FAINT = "#5c6570"
GRID = "#e3e6ea"
