"""Saves an image or a figure, in the format of an extension if one is given."""

import importlib
import io
from typing import Any

from qilbee_output import Content, NotJSONError

Value = Any

PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")
# PNG has no pixels of 32 bits.
TIFF_MODES = ("I", "F", "I;16L")
JPEG_MODES = ("1", "L", "RGB", "CMYK")
# These leave out dates and versions, so that a picture always gives the same bytes.
IMAGE_OPTIONS = {"PDF": {"creationDate": None, "modDate": None}}
FIGURE_METADATA = {"png": {"Software": None}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def no_such_format(what: str, extension: str) -> NotJSONError:
    return NotJSONError(f"is {what}, which cannot be saved as .{extension}", "end its key in .png, .jpg or .pdf")


def on_white(image: Value) -> Value:
    """For a format that has no transparency."""
    pillow = importlib.import_module("PIL.Image")
    return pillow.alpha_composite(pillow.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def of_image(image: Value, extension: str) -> Content:
    pillow = importlib.import_module("PIL.Image")
    is_animated = getattr(image, "is_animated", False)
    if extension:
        kind = pillow.registered_extensions().get("." + extension)
        if kind not in pillow.SAVE:
            raise no_such_format("an image", extension)
    elif is_animated and image.format in ("GIF", "PNG", "TIFF"):
        kind = image.format
    else:
        kind, is_animated = "TIFF" if image.mode in TIFF_MODES else "PNG", False
    options: dict[str, object] = {**IMAGE_OPTIONS.get(kind, {})}
    if is_animated and kind in pillow.SAVE_ALL:
        options["save_all"] = True
    elif image.mode.startswith(("I", "F")):
        pass  # a conversion would clip its values, so Pillow is left to refuse it
    elif kind == "PNG" and image.mode not in PNG_MODES:
        # Its colour profile is of the old mode.
        image, options["icc_profile"] = image.convert("RGBA" if image.mode in ("PA", "RGBa") else "RGB"), None
    elif kind in ("JPEG", "PDF") and image.mode not in JPEG_MODES:
        image = on_white(image)
    written = io.BytesIO()
    image.save(written, kind, **options)
    return Content(written.getvalue(), stem="image")


def of_figure(figure: Value, extension: str) -> Content:
    # Axes belong to a figure, which may be part of another.
    while not hasattr(figure, "savefig"):
        figure = figure.figure
    kind = extension or "png"
    if kind not in figure.canvas.get_supported_filetypes():
        raise no_such_format("a figure", kind)
    options = {"metadata": FIGURE_METADATA[kind]} if kind in FIGURE_METADATA else {}
    written = io.BytesIO()
    # Without a salt, the IDs in an SVG are random.
    with importlib.import_module("matplotlib").rc_context({"svg.hashsalt": "qilbee"}):
        figure.savefig(written, format=kind, **options)
    return Content(written.getvalue(), stem="figure")
