"""Colour images, masks and depth maps on disk."""

import errno
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import OpenEXR
from jaxtyping import Float32, UInt8
from PIL.Image import DecompressionBombError, Image
from PIL.ImageOps import exif_transpose
from PIL.JpegImagePlugin import JpegImageFile
from simplejpeg import decode_jpeg

from egopose.errors import EgoposeError, UnreadableFile
from egopose.io.files import MEBIBYTE, atomic, require_file

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
MAX_BYTES = 256 * MEBIBYTE
MAX_PIXELS = 2**26
_ORIENTATION = 0x0112
_MOST_VALUES_IN_PADDING = 64

Rgb = UInt8[np.ndarray, "height width 3"]
DepthMap = Float32[np.ndarray, "height width"]

# A file that does not decode is reported once, by us.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def read_rgb(path: Path) -> Rgb:
    """8-bit RGB, upright by its EXIF tag, whatever the file's depth and channels."""
    return read_shrunk(path, lambda size: 1)[0]


def read_shrunk(path: Path, spare: Callable[[tuple[int, int]], float]) -> tuple[Rgb, int]:
    """`read_rgb` and the factor by which it is smaller: at most `spare` of the size. A JPEG shrinks as it decodes."""
    if plain := _read_plain_jpeg(path, spare):
        return plain
    image = _read(path, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    if image.dtype not in (np.uint8, np.uint16):
        raise UnreadableFile(f"{path} holds {image.dtype} values; save it with 8 or 16 bits.")
    return _in_8_bits(image), 1


def _read_plain_jpeg(path: Path, spare: Callable[[tuple[int, int]], float]) -> tuple[Rgb, int] | None:
    """None for files that are left to OpenCV, which would make up whatever follows damage in a JPEG."""
    try:
        with JpegImageFile(_existing(path)) as header:
            (width, height), upright = header.size, _is_upright(header)
    except SyntaxError, OSError, DecompressionBombError:
        return None
    if width * height > MAX_PIXELS:
        return None
    limit = spare((width, height)) if upright else 8
    factor = next((n for n in (8, 4, 2) if n <= limit and not (width % n or height % n)), None)
    smaller = {"min_width": width // factor, "min_height": height // factor} if factor else {}
    try:
        image = decode_jpeg(content := path.read_bytes(), **smaller)
    except ValueError as error:
        if _lost_pixels(str(error), content):
            raise UnreadableFile(f"{path} is damaged ({error}); replace or remove it.") from None
        return None
    return (image, width // image.shape[1]) if upright else None


def _is_upright(header: Image) -> bool:
    try:
        return bool(header.getexif().get(_ORIENTATION, 1) == 1)
    except Exception:  # Pillow raises many kinds for broken tags, and OpenCV copes with them
        return False


def _lost_pixels(warning: str, jpeg: bytes) -> bool:
    """Of libjpeg's warnings, most are harmless, as for the padding that webcams add."""
    if unread := re.search(r"(\d+) extraneous bytes before marker 0x(c4|d[0-79a])", warning):
        count, marker = int(unread[1]), bytes.fromhex(f"ff{unread[2]}")
        # The warning does not say at which of those markers, so it is padding if it can be at any.
        before = (jpeg[max(0, found.start() - count) : found.start()] for found in re.finditer(re.escape(marker), jpeg))
        return not any(len(set(values)) <= _MOST_VALUES_IN_PADDING for values in before if len(values) == count)
    return bool(re.search("(?i)premature end|bad (Huffman|arithmetic) code|instead of RST", warning))


def as_array(values: Any) -> np.ndarray:
    """Also of a tensor on a GPU, or one that takes gradients."""
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def as_rgb(image: Any) -> Rgb:
    """From an array, a tensor or a PIL image: grey, RGB or RGBA, in 8 or 16 bits."""
    if isinstance(image, Image):
        image = exif_transpose(image)
        image = image if image.mode.startswith("I;16") else image.convert("RGB")
    array = as_array(image)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or array.dtype not in (np.uint8, np.uint16) or not array.size:
        raise EgoposeError(
            f"The image is {array.dtype} with shape {array.shape}; expected uint8 RGB of shape (height, width, 3)."
        )
    array = _in_8_bits(array[..., :3])
    return np.ascontiguousarray(array.repeat(3, 2) if array.shape[2] == 1 else array)


def _in_8_bits(image: np.ndarray) -> np.ndarray:
    """Cameras store 10 or 12 bits in files of 16, which would else look black."""
    if image.dtype == np.uint8:
        return image
    used = int(image.max()).bit_length()
    return (image >> next(bits - 8 for bits in (10, 12, 16) if used <= bits)).astype(np.uint8)


def read_raw(path: Path) -> np.ndarray:
    """One channel of labels or depth codes, at the file's own bit depth."""
    return _read(path, cv2.IMREAD_ANYDEPTH)


def read_mask(path: Path) -> np.ndarray:
    """Any detector's: whatever is not black. In a JPEG file, whose black is not exact, the brighter half."""
    values = _read(path, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    values = values.max(2) if values.ndim == 3 else values
    return values > (127 if path.suffix.lower() in (".jpg", ".jpeg") else 0)


def encode(image: np.ndarray, suffix: str, quality: int = 95) -> bytes:
    """An RGB or one-channel image in the format that `suffix` names."""
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    full_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    options = {
        ".jpg": [cv2.IMWRITE_JPEG_QUALITY, quality, *full_colour],
        # As quick as OpenCV's defaults, and depth maps are over a third smaller.
        ".png": [cv2.IMWRITE_PNG_COMPRESSION, 2, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP],
    }
    return cv2.imencode(suffix, stored, options.get(suffix, []))[1].tobytes()


def decode(content: bytes, flags: int = cv2.IMREAD_COLOR_RGB) -> np.ndarray:
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise ValueError(f"damaged, not an image, or over {MAX_PIXELS // 2**20} megapixels")
    return image


def write_image(path: Path, image: np.ndarray) -> None:
    with atomic(path) as partial:
        partial.write_bytes(encode(image, path.suffix.lower()))


def read_exr(path: Path) -> DepthMap:
    """The depth in an EXR: its Z pass, its only channel, or else B, where SceneEgo's authors keep it."""
    name = str(require_file(path, MAX_BYTES))
    try:
        low, high = OpenEXR.File(name, header_only=True).header()["dataWindow"]
        if np.prod(high.astype(np.int64) - low + 1) > MAX_PIXELS:
            raise EgoposeError(f"{path} is over {MAX_PIXELS // 2**20} megapixels; is it a depth map?")
        channels = OpenEXR.File(name, separate_channels=True).channels()
    except RuntimeError, ValueError, IndexError:
        raise UnreadableFile(f"{path} is damaged or not an EXR file; copy it again.") from None
    pixels = {name: channel.pixels for name, channel in channels.items()}
    passes = [name for name in pixels if name == "Z" or name.endswith(".Depth.Z")]
    grey = "B" in pixels and np.array_equal(pixels.get("R", ()), pixels["B"], equal_nan=True)
    choices = passes if passes and not grey else ["B"] if "B" in pixels else list(pixels)
    if len(choices) != 1:
        raise EgoposeError(f"{path} has channels {', '.join(pixels)}; expected one channel, one Z pass, or RGB.")
    return pixels[choices[0]].astype(np.float32)


def write_exr(path: Path, depth: DepthMap) -> None:
    """One half-float channel Y, as the SceneEgo authors store predicted depth."""
    header = {"compression": OpenEXR.PIZ_COMPRESSION, "type": OpenEXR.scanlineimage}
    with atomic(path) as partial:
        try:
            OpenEXR.File(header, {"Y": np.ascontiguousarray(depth, np.float16)}).write(str(partial))
            read_exr(partial)  # OpenEXR keeps quiet if the last of a file does not fit
        except RuntimeError, EgoposeError:
            raise OSError(errno.EIO, "it could not be written", str(path)) from None


def _existing(path: Path) -> Path:
    if path.is_symlink() and not path.exists():
        raise UnreadableFile(f"{path} is a link to a file that does not exist; replace or remove it.")
    return require_file(path, MAX_BYTES)


def _read(path: Path, flags: int) -> np.ndarray:
    try:
        return decode(_existing(path).read_bytes(), flags)
    except ValueError as error:
        raise UnreadableFile(f"{path} is {error}; replace or remove it.") from None
