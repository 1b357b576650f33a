"""Draws ratios as bars on a logarithmic scale, in SVG."""

from html import escape
from math import ceil, floor, log2

WIDTH, LABELS, MARGIN, ROW, TOP = 720, 130, 50, 20, 40


def draw(title: str, ratios: dict[str, float]) -> str:
    low, high = floor(min(-1, *map(log2, ratios.values()))), ceil(max(1, *map(log2, ratios.values())))
    bottom = TOP + ROW * len(ratios)

    def place(ratio: float) -> int:
        return round(LABELS + (log2(ratio) - low) / (high - low) * (WIDTH - LABELS - MARGIN))

    def text(x: int, y: int, words: str, anchor: str = "start") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    shapes = ['<rect width="100%" height="100%" fill="white"/>', text(WIDTH // 2, 22, title, "middle")]
    for power in range(low, high + 1):
        x, colour = place(2.0**power), "#ddd" if power else "black"
        shapes += [
            f'<path d="M{x} {TOP}V{bottom}" stroke="{colour}"/>',
            text(x, bottom + 16, f"{2.0**power:g}", "middle"),
        ]
    for row, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1])):
        y, (left, right) = TOP + ROW * row, sorted((place(1), place(ratio)))
        colour = "#2a7ab0" if ratio >= 1 else "#d9822b"
        shapes += [
            text(LABELS - 8, y + 14, name, "end"),
            f'<rect x="{left}" y="{y + 3}" width="{right - left}" height="{ROW - 6}" fill="{colour}"/>',
            text(right + 5, y + 14, f"{ratio:.2f}"),
        ]
    size = f'width="{WIDTH}" height="{bottom + 28}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])
