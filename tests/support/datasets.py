"""Small data sets, written out file by file."""

import json

import numpy as np
from PIL import Image

from tests.support.pictures import encoded


def scene(seed, width=80, height=40):
    """Blotches that no other seed's resemble."""
    blotches = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
    return Image.fromarray(blotches).resize((width, height), Image.Resampling.BICUBIC)


def write_files(root, files):
    """None stands for a photo of 80 x 40 pixels, and a dict for its JSON."""
    for seed, (name, content) in enumerate(files.items()):
        content = encoded(scene(seed)) if content is None else content
        content = json.dumps(content) if isinstance(content, dict) else content
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def coco(*names, size=(80, 40), bbox=(20, 10, 40, 20)):
    """One can in each photo, with gaps in the ids and one id for all annotations."""
    return {
        "categories": [{"id": 7, "name": "can"}],
        "images": [
            {"id": 10 * row, "file_name": name, "width": size[0], "height": size[1]}
            for row, name in enumerate(names, 1)
        ],
        "annotations": [
            {"id": 1, "image_id": 10 * row, "category_id": 7, "bbox": list(bbox)}
            for row in range(1, len(names) + 1)
        ],
    }


def voc(filename="a.jpg", size=(80, 40), edges=(20, 10, 60, 30), name="can"):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*edges)
    return (
        f"<annotation>\n<filename>{filename}</filename><path>C:\\me\\{filename}</path>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
        f"<object><name>{name}</name><bndbox>{box}</bndbox></object>\n</annotation>"
    )
