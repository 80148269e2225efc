"""What GeoTIFF, OME, ImageJ, Aperio and plain TIFF tags say of pixel size, position and channels."""

from __future__ import annotations

import importlib.util
import re
from typing import Any, NamedTuple
from xml.etree import ElementTree

from tifffile import RESUNIT

from flowvision.engine.placement import Placement
from flowvision.io.files import File
from flowvision.io.formats.calibration import MM_PER_INCH, from_files_beside, from_resolution, from_size

USER_DEFINED = 32767
GEOGRAPHIC, PIXEL_IS_POINT = 2, 2
PER_INCH = {
    RESUNIT.INCH: 1,
    RESUNIT.CENTIMETER: MM_PER_INCH / 10,
    RESUNIT.MILLIMETER: MM_PER_INCH,
    RESUNIT.MICROMETER: MM_PER_INCH * 1000,
}


class Notes(NamedTuple):
    placement: Placement | None
    channels: list[str]
    orientation: int


def read_notes(file: File, page: Any, series: int = 0) -> Notes:
    tiff, placement = page.parent, _on_map(file, page) or from_files_beside(file)
    bands = str(page.tags.valueof("GDAL_METADATA", ""))
    channels = re.findall(r'<Item name="DESCRIPTION" sample="\d+"[^>]*>([^<]*)<', bands)
    if tiff.is_ome:
        for pixels in ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")[series:][:1]:
            channels = [each.get("Name", "") for each in pixels.findall("{*}Channel")]
            across, down = (float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "XY")
            placement = placement or from_size(across, down or across, pixels.get("PhysicalSizeXUnit", "um"))
    return Notes(placement or _pixel_size(page), channels, int(page.tags.valueof("Orientation", 1)))


def _pixel_size(page: Any) -> Placement | None:
    if page.parent.is_svs and (microns := re.search(r"\|MPP = (\d*\.?\d+)", page.description)):
        return from_size(float(microns[1]), float(microns[1]), "um")
    dots, lengths = zip(*(page.tags.valueof(f"{axis}Resolution", (0, 0)) for axis in "XY"), strict=True)
    if not all(dots + lengths):
        return None
    across, down = dots[0] / lengths[0], dots[1] / lengths[1]
    if (unit := (page.parent.imagej_metadata or {}).get("unit", "pixel")) not in ("pixel", "pixels", "inch"):
        return from_size(1 / across, 1 / down, str(unit).replace("\\u00B5", "u"))
    if page.resolutionunit not in PER_INCH or "ExposureTime" in page.tags.valueof("ExifTag", {}):
        return None
    return from_resolution(across * PER_INCH[page.resolutionunit], down * PER_INCH[page.resolutionunit])


def _on_map(file: File, page: Any) -> Placement | None:
    scale, tie = page.tags.valueof("ModelPixelScaleTag"), page.tags.valueof("ModelTiepointTag")
    if (full := page.tags.valueof("ModelTransformationTag")) is not None:
        matrix = [full[place] for place in (0, 1, 3, 4, 5, 7)]
    elif scale is not None and tie is not None:
        matrix = [scale[0], 0, tie[3] - tie[0] * scale[0], 0, -scale[1], tie[4] + tie[1] * scale[1]]
    else:
        return None
    keys = page.geotiff_tags or {}
    is_geographic = keys.get("GTModelTypeGeoKey") == GEOGRAPHIC
    code = int(keys.get("GeographicTypeGeoKey" if is_geographic else "ProjectedCSTypeGeoKey", 0))
    crs = f"EPSG:{code}" if 0 < code < USER_DEFINED else _custom_crs(file) if keys else ""
    return Placement.on_map(matrix, crs, from_corner=keys.get("GTRasterTypeGeoKey") != PIXEL_IS_POINT)


def _custom_crs(file: File) -> str:
    """Only GDAL knows all the ways to spell out a projection in GeoTIFF keys."""
    if not file.is_local or not importlib.util.find_spec("rasterio"):
        return ""
    import rasterio

    with rasterio.open(file.path) as opened:
        return str(opened.crs.to_wkt()) if opened.crs else ""
