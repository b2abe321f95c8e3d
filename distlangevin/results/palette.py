"""The colours of every figure."""

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
PALETTE = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"
SEQUENTIAL = "viridis"
INK, MUTED, FAINT = "#222222", "#666666", "#E4E4E4"


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def literal(text: object) -> str:
    """Text that matplotlib shows as it is, and does not take for mathematics."""
    return str(text).replace("$", r"\$")
