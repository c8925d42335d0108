"""The little that the manual's pictures need."""

from collections.abc import Iterable

from . import tools

GREEN, RED, GREY, FAINT = "#1a7f37", "#cf222e", "#656d76", "#d0d7de"
BOLD = 'font-weight="bold"'


def text(left: object, top: int, words: str, style: str = f'fill="{GREY}"') -> str:
    return f'<text x="{left}" y="{top}" {style}>{words}</text>'


def save(name: str, width: int, height: int, parts: Iterable[str]) -> None:
    size = f'viewBox="0 0 {width} {height}" width="{width}" font-family="sans-serif" font-size="13"'
    paper = f'<rect width="{width}" height="{height}" fill="white"/>'
    svg = "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', paper, *parts, "</svg>\n"])
    (tools.ROOT / "docs" / name).write_text(svg)
