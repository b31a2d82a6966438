"""Drawing a labelled box on a picture."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

# Okabe and Ito's colours, which do not depend on telling red from green.
COLOURS = ("#56b4e9", "#e69f00", "#009e73", "#f0e442", "#cc79a7")


def draw_box(image: Image.Image, xyxy: Sequence[float], label: str, colour: str) -> None:
    line, label = max(2, max(image.size) // 300), f" {label} "
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(max(11, max(image.size) // 45))
    pen.rectangle(xyxy, outline=colour, width=line)
    height = font.getbbox("Ag")[3] + line
    # The label would hide a small item.
    top = xyxy[1] - height if xyxy[3] - xyxy[1] < 3 * height <= 3 * xyxy[1] else xyxy[1]
    corner = (max(0, min(xyxy[0], image.width - font.getlength(label))), top)
    left, _, right, bottom = pen.textbbox(corner, label, font)
    pen.rectangle((left, corner[1], right, bottom + line), colour)
    pen.text(corner, label, "black", font)
