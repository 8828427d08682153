"""Okabe and Ito's colours, which readers with any common colour blindness can tell apart, and a grey."""

BLUE = "#0072B2"
RED = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
SKY = "#56B4E9"
PURPLE = "#CC79A7"
YELLOW = "#F0E442"
BLACK = "#000000"
GREY = "#8c8c8c"

# Not of that set: two dark ones, for figures that have used up the others.
BROWN = "#6b3d00"
INDIGO = "#4b0082"
