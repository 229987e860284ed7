#!/usr/bin/env python3
"""Draw a tmux pane as a PNG: render.py OUT.png [tmux options, such as -L NAME].

With OUT.gif, the pane becomes one more frame of that animation, shown for FRAME_MS milliseconds.

Needs `pip install pyte pillow` and the DejaVu fonts. Start tmux with -u and COLORTERM=truecolor.
"""

import os
import subprocess
import sys

import pyte
from PIL import Image, ImageDraw, ImageFont, ImageSequence

CELL_WIDTH, CELL_HEIGHT = 9, 18
FOREGROUND, BACKGROUND = "#d0d0d0", "#14161b"
NAMED = {
    "black": "#14161b",
    "red": "#e06c75",
    "green": "#98c379",
    "brown": "#e5c07b",
    "blue": "#61afef",
    "magenta": "#c678dd",
    "cyan": "#56b6c2",
    "white": "#d0d0d0",
    "brightblack": "#6b7280",
}


def colour(name: str, default: str) -> str:
    if name == "default":
        return default
    if all(c in "0123456789abcdef" for c in name):
        return "#" + name
    return NAMED.get(name) or NAMED.get(name.removeprefix("bright"), default)


def add_frame(path: str, image: Image.Image) -> None:
    frames, durations = [], []
    if os.path.exists(path):
        with Image.open(path) as animation:
            for frame in ImageSequence.Iterator(animation):
                frames.append(frame.convert("RGB"))
                durations.append(frame.info["duration"])
    frames.append(image)
    durations.append(int(os.environ.get("FRAME_MS", "1000")))
    first, *rest = (
        frame.quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        for frame in frames
    )
    duration = durations if rest else durations[0]
    first.save(path, save_all=True, append_images=rest, duration=duration, loop=0)


def main(out: str, options: list[str]) -> None:
    def tmux(*args: str) -> str:
        return subprocess.check_output(["tmux", *options, *args], text=True)

    width, height = map(
        int, tmux("display", "-p", "#{pane_width} #{pane_height}").split()
    )
    screen = pyte.Screen(width, height)
    rows = tmux("capture-pane", "-p", "-e", "-N").splitlines()
    pyte.Stream(screen).feed("\r\n".join(rows))
    regular, bold = (
        ImageFont.truetype(f"DejaVuSansMono{s}.ttf", 15) for s in ("", "-Bold")
    )
    fallback = ImageFont.truetype(
        "DejaVuSans.ttf", 14
    )  # the mono face lacks braille spinners
    image = Image.new("RGB", (width * CELL_WIDTH, height * CELL_HEIGHT), BACKGROUND)
    draw = ImageDraw.Draw(image)
    for y in range(height):
        for x in range(width):
            cell = screen.buffer[y][x]
            ink, paper = colour(cell.fg, FOREGROUND), colour(cell.bg, BACKGROUND)
            if cell.reverse:
                ink, paper = paper, ink
            left, top = x * CELL_WIDTH, y * CELL_HEIGHT
            draw.rectangle(
                [left, top, left + CELL_WIDTH, top + CELL_HEIGHT], fill=paper
            )
            font = (
                fallback
                if "\u2800" <= cell.data <= "\u28ff"
                else bold
                if cell.bold
                else regular
            )
            draw.text((left, top), cell.data, font=font, fill=ink)
    if out.endswith(".gif"):
        add_frame(out, image)
    else:
        image.save(out)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
