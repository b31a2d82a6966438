"""Telling an item's pixels from its background, for sets that have no outlines."""

import cv2
import numpy as np

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Mask, Pixels

_MAX_PLAIN_RESIDUAL = 5.0  # grey levels left after fitting the backdrop's shading
_GRABCUT_SIDE = 112


def backdrop_contrast(pixels: Pixels, items_xyxy: Floats) -> Floats | None:
    """How far each pixel is from a plain backdrop, or None if the backdrop is not plain."""
    height, width = pixels.shape[:2]
    free = np.zeros((height, width), bool)
    free[2:-2, 2:-2] = True  # some photos have a dark line along an edge
    for left, top, right, bottom in items_xyxy.astype(int):
        free[top : bottom + 1, left : right + 1] = False
    free = free[::4, ::4]
    if free.mean() < 0.08:
        return None
    y, x = np.mgrid[-1 : 1 : free.shape[0] * 1j, -1 : 1 : free.shape[1] * 1j]
    terms = np.stack([np.ones_like(x), x, y, x * y, x * x, y * y], -1).astype(np.float32)
    colours = pixels[::4, ::4][free].astype(np.float32)
    # Fitting again on the closer pixels leaves out shadows and watermarks.
    residual = np.abs(colours - np.median(colours, 0)).max(1)
    for _ in range(2):
        close = residual <= np.percentile(residual, 70)
        fit = np.linalg.lstsq(terms[free][close], colours[close], rcond=None)[0]
        residual = np.abs(terms[free] @ fit - colours).max(1)
    if np.percentile(residual, 65) > _MAX_PLAIN_RESIDUAL:
        return None
    backdrop = cv2.resize(np.clip(terms @ fit, 0, 255).astype(np.uint8), (width, height))
    return np.maximum.reduce(cv2.split(cv2.absdiff(pixels, backdrop))).astype(np.float32)  # type: ignore[no-any-return]


def largest_region(mask: Mask, convex: bool = False) -> Mask:
    """The largest connected region, with gaps closed and holes filled."""
    closed = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    contours, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    region = np.zeros_like(closed)
    if contours:
        contour = max(contours, key=cv2.contourArea)
        cv2.fillPoly(region, [cv2.convexHull(contour) if convex else contour], (1,))
    return region


def grab_cut(pixels: Pixels, xyxy: Floats) -> Mask:
    """The item in a box, by its colours against those around the box."""
    height, width = pixels.shape[:2]
    small = cv2.resize(pixels, (_GRABCUT_SIDE, _GRABCUT_SIDE), interpolation=cv2.INTER_AREA)
    box = boxes.scale(xyxy, _GRABCUT_SIDE / width, _GRABCUT_SIDE / height)
    left, top, right, bottom = box.round().clip(1, _GRABCUT_SIDE - 1).astype(int).tolist()
    labels = np.zeros(small.shape[:2], np.uint8)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.setRNGSeed(0)
    rectangle = (left, top, max(2, right - left), max(2, bottom - top))
    cv2.grabCut(small, labels, rectangle, *models, 2, cv2.GC_INIT_WITH_RECT)
    foreground = cv2.resize((labels & 1).astype(np.float32), (width, height))
    return largest_region(cv2.GaussianBlur(foreground, (0, 0), 1.5) > 0.5)


def box_of(mask: Mask) -> Floats:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([left, top, left + width, top + height], np.float32)


def solidity(mask: Mask) -> float:
    """The share of its convex hull that a region fills. Ragged masks score low."""
    return float(mask.sum() / max(1, largest_region(mask, convex=True).sum()))
