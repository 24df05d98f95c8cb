"""Finds as KML and GPX, and searched ground as KML and GeoJSON. Each track here is the summary of a find."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import msgspec

from faintsight.core.coverage import Ring
from faintsight.core.tracks import CAMERA, Track
from faintsight.files.track_files import properties

_NOT_IN_XML = re.compile("[^\t\n -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_KML_COLOURS = {"right": "ff2020e0", "open": "ff00c8ff", "searched": "5550b030"}
"""Opacity, blue, green and red."""


def title_of(find: Track) -> str:
    return f"{find.number} {find.label}".strip()


def describe(find: Track) -> str:
    if find.radius is None:
        place = "No position"
    elif find.ground == CAMERA:
        place = f"Within {find.radius:.0f} m of here, which is only where the camera was"
    else:
        place = f"Within {find.radius:g} m"
    verdict = f"Marked {find.verdict}" if find.verdict else "Not checked"
    seen = f"{find.hits} sighting{'s' * (find.hits != 1)}" + (f", best in {find.name}" if find.name else "")
    return f"{place}. {verdict}. Score {find.score:.2f}. {seen}."


def finds_kml(finds: Sequence[Track]) -> bytes:
    """A find without a position is a placemark without a point, which Google Earth lists all the same."""
    root, document = _kml("Finds")
    for name in "right", "open":
        style = SubElement(document, "Style", id=name)
        _add(SubElement(style, "IconStyle"), color=_KML_COLOURS[name])
        # The usual balloon would show the name as HTML.
        _add(SubElement(style, "BalloonStyle"), text="$[description]")
    for find in finds:
        row, mark = properties(find), SubElement(document, "Placemark")
        _add(mark, name=title_of(find), description=html.escape(f"{title_of(find)}. {describe(find)}", quote=False))
        if row["utc"]:
            _add(SubElement(mark, "TimeStamp"), when=row["utc"])
        _add(mark, styleUrl="#right" if find.verdict == "right" else "#open")
        data = SubElement(mark, "ExtendedData")
        for name in "find", "label", "score", "hits", "radius", "ground", "verdict":
            _add(SubElement(data, "Data", name=name), value="" if row[name] is None else row[name])
        if find.position:
            _add(SubElement(mark, "Point"), coordinates=f"{find.lon:.6f},{find.lat:.6f}")
    return _encode(root)


def finds_gpx(finds: Sequence[Track]) -> bytes:
    """A waypoint must have a position, so the other finds are listed in the file's description."""
    root = Element("gpx", xmlns="http://www.topografix.com/GPX/1/1", version="1.1", creator="faintsight")
    unplaced = " ".join(f"{title_of(find)}: {describe(find)}" for find in finds if not find.position)
    _add(SubElement(root, "metadata"), name="Finds", desc=unplaced or None)
    for find in finds:
        if place := find.position:
            # The schema has -180, but not 180.
            lon = -180 if round(place.lon, 6) == 180 else place.lon
            point = SubElement(root, "wpt", lat=f"{place.lat:.6f}", lon=f"{lon:.6f}")
            _add(point, time=properties(find)["utc"], name=title_of(find), cmt=describe(find), desc=describe(find))
            _add(point, sym="Flag, Red" if find.verdict == "right" else "Flag, Blue", type=find.label)
    return _encode(root)


def coverage_kml(polygons: Iterable[list[Ring]], area: float) -> bytes:
    root, document = _kml("Searched ground")
    _add(document, description=f"{area:.0f} square metres")
    style = SubElement(document, "Style", id="searched")
    _add(SubElement(style, "LineStyle"), color="ff" + _KML_COLOURS["searched"][2:])
    _add(SubElement(style, "PolyStyle"), color=_KML_COLOURS["searched"])
    for rings in polygons:
        _add(mark := SubElement(document, "Placemark"), name="Searched", styleUrl="#searched")
        _add(polygon := SubElement(mark, "Polygon"), tessellate=1)
        for number, ring in enumerate(rings):
            boundary = SubElement(polygon, "innerBoundaryIs" if number else "outerBoundaryIs")
            _add(SubElement(boundary, "LinearRing"), coordinates=" ".join(f"{lon:.7f},{lat:.7f}" for lon, lat in ring))
    return _encode(root)


def coverage_geojson(polygons: Iterable[list[Ring]], area: float) -> bytes:
    """A feature for each piece, since some maps do not draw a MultiPolygon."""
    shared = {"title": "Searched", "total_area": round(area)}
    geometries = ({"type": "Polygon", "coordinates": rings} for rings in polygons)
    features = [{"type": "Feature", "geometry": geometry, "properties": shared} for geometry in geometries]
    return msgspec.json.encode({"type": "FeatureCollection", "features": features}) + b"\n"


def _kml(name: str) -> tuple[Element, Element]:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    _add(document := SubElement(root, "Document"), name=name)
    return root, document


def _add(parent: Element, /, **children: object) -> None:
    """In the order given, which the schemas fix. None is left out."""
    for tag, value in children.items():
        if value is not None:
            SubElement(parent, tag).text = _NOT_IN_XML.sub("\ufffd", str(value))


def _encode(root: Element) -> bytes:
    indent(root, " ")
    return bytes(tostring(root, "UTF-8", xml_declaration=True)) + b"\n"
