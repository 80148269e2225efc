"""PDF pages, drawn so that each pixel of a scan is one pixel of the image."""

from __future__ import annotations

import functools
import math
import threading
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.io.files import File
from flowvision.io.formats.base import COLOURS, Page, check_planes, check_whole
from flowvision.io.formats.calibration import from_resolution
from flowvision.io.formats.photo import WholeReader

POINTS_PER_INCH = 72
DRAWING_DPI = 300
LEAST_SCANNED_SHARE = 0.25  # Of a page. Smaller pictures are figures in a text.
# PDFium resamples a picture that overlaps one pixel more than its size, by however little.
INSET = 0.05
_pdfium = threading.Lock()  # The library serves one thread at a time.


class Sheet(NamedTuple):
    """How a page is drawn: `matrix` takes its points, from the top left corner as shown, to pixels."""

    size: tuple[int, int]
    matrix: tuple[float, ...]
    dpi: tuple[float, float]
    is_scan: bool


def _document(opened: Any) -> Any:
    try:
        return closing(pdfium.PdfDocument(opened))
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise InputError("the PDF needs a password; save a copy without one") from None
        raise


def open_pages(file: File, opened: Any) -> list[Page]:
    sheets = []
    with _pdfium, _document(opened) as document:
        check_planes(len(document))
        for number in range(len(document)):
            with closing(document[number]) as page:
                sheets.append(_sheet(page))

    def open_page(number: int, level: int, channel: int | None) -> WholeReader:
        check_whole("a page", *sheets[number].size, 3)
        decode = functools.partial(_draw, file, number, sheets[number])
        return WholeReader(decode, sheets[number].size, channel)

    return [
        Page(functools.partial(open_page, k), COLOURS, True, from_resolution(*dpi), is_picture=is_scan)
        for k, (_, _, dpi, is_scan) in enumerate(sheets)
    ]


def _sheet(page: Any) -> Sheet:
    """The finest of the page's large pictures sets the grid; a compressed scan has several layers."""
    shown = np.array(page.get_size())
    pictures = [_placed(page, each) for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    pictures = [(corner, span, pixels) for corner, span, pixels in pictures if span.all() and pixels.all()]
    if sum(span.prod() for _, span, _ in pictures) < LEAST_SCANNED_SHARE * shown.prod():
        scale = DRAWING_DPI / POINTS_PER_INCH
        width, height = (math.ceil(side * scale - INSET) for side in shown)
        return Sheet((width, height), (scale, 0, 0, scale, 0, 0), (DRAWING_DPI, DRAWING_DPI), False)
    corner, span, pixels = max(pictures, key=lambda each: each[2].prod())
    density = pixels / span
    start = np.rint(corner * density)
    width, height = np.maximum(start + pixels + np.rint((shown - corner - span) * density), 1).astype(int)
    scales = (pixels - 2 * INSET) / span
    matrix = (scales[0], 0, 0, scales[1], *(start + INSET - corner * scales))
    across, down = np.round(density * POINTS_PER_INCH, 2).tolist()
    return Sheet((int(width), int(height)), tuple(map(float, matrix)), (across, down), True)


def _placed(page: Any, picture: Any) -> tuple[Array, Array, Array]:
    """A picture's top left corner and sides in points, as the page is shown, and its pixels along them."""
    matrix, container = picture.get_matrix(), picture.container
    while container is not None:
        matrix, container = matrix.multiply(container.get_matrix()), container.container
    left, bottom, right, top = page.get_bbox()
    corners = np.array([matrix.on_point(*corner) for corner in ((0, 0), (1, 0), (0, 1), (1, 1))])
    x, y, width, height = corners[:, 0] - left, top - corners[:, 1], right - left, top - bottom
    for _ in range(page.get_rotation() // 90):
        x, y, width, height = height - y, x, height, width
    pixels = np.array(picture.get_px_size(), float)
    sides = np.hypot(x[1:3] - x[0], y[1:3] - y[0])
    order = slice(None, None, -1 if abs(y[1] - y[0]) > abs(x[1] - x[0]) else 1)
    return np.array([x.min(), y.min()]), sides[order], pixels[order]


def _draw(file: File, number: int, sheet: Sheet, wants_colours: bool) -> Array:
    width, height = sheet.size
    with file.open() as opened, _pdfium, _document(opened) as document, closing(document[number]) as page:
        bitmap = pdfium.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGR)
        pixels: Array = bitmap.to_numpy()
        pixels[...] = 255
        matrix, clip = raw.FS_MATRIX(*sheet.matrix), raw.FS_RECTF(0, 0, width, height)
        flags = raw.FPDF_RENDER_NO_SMOOTHIMAGE if sheet.is_scan else raw.FPDF_ANNOT
        raw.FPDF_RenderPageBitmapWithMatrix(bitmap, page, matrix, clip, flags)
        bitmap.close()
    return pixels[..., ::-1]
