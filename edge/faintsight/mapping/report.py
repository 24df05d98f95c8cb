"""The report for whoever leads the search: one HTML file, which prints well, runs no script and fetches nothing."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone
from html import escape
from importlib.resources import files

from faintsight.core.coverage import HIDDEN, MASKED, TOO_FAR
from faintsight.core.errors import printable
from faintsight.core.finds import Find
from faintsight.core.report import Status
from faintsight.core.tracks import CAMERA, Track
from faintsight.mapping.report_map import map_of
from faintsight.mapping.search import NO_POSE, Search, Trouble, moment

_UNPLACED = "They were searched, but not placed on the map: "
CAUSES = {
    Status.FLAT: "The picture was blank",
    Status.SATURATED: "The picture was overexposed",
    Status.FROZEN: "The picture was frozen",
    Status.CROWDED: "There were too many candidates to check them all",
    Status.INVERTED: "Hot and cold seemed to be swapped",
    Status.WARMING_UP: "The detector was starting",
    Status.REGISTRATION_LOST: "The camera's motion could not be followed",
    Status.FEATURELESS: "The picture showed no scenery, as in fog or under a lens cap",
    Status.DAMAGED: "The video was damaged",
    Status.NOT_THERMAL: "The picture was not thermal",
    NO_POSE: _UNPLACED + "the camera's place is not known",
    "no gimbal angles": _UNPLACED + "the camera's direction is not known",
    "no attitude": _UNPLACED + "the camera's direction is not known",
    "no field of view": _UNPLACED + "the camera's field of view is not known",
    "no ground height": _UNPLACED + "the height above the ground is not known",
    "not above the ground": _UNPLACED + "the camera was below the height of take-off",
    TOO_FAR: "The ground was out of view, or too far away for a person to be found",
    HIDDEN: "The ground was hidden, or seen at too flat an angle",
    MASKED: "The view was masked",
}
_LEAST_GAP = 1.0
"""Square metres."""
_MOST_VIEWS = 4
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def report_of(search: Search, finds: Sequence[Find]) -> bytes:
    kept = [find for find in finds if find.verdict != "wrong"]
    title = _text(f"Search of {search.title}")
    facts = [_period(search), search.bundle and f"Detector: {search.bundle}"]
    facts.append(_count(search.frames, "frame") if search.frames else "")
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{files('faintsight.mapping').joinpath('report.css').read_text('utf-8')}</style>",
        f'<h1>{title}</h1><p class="quiet">{_text(" · ".join(filter(None, facts)))}</p>',
        f'<p class="totals">{_text(totals(search, finds))}</p>',
        *(f'<p class="alert">{_text(alert)}</p>' for alert in alerts(search, kept)),
        *_map(search, kept),
        "<h2>What was not searched</h2>",
        *_unsearched(search),
        "<h2>Finds</h2>",
        '<p class="quiet">Coordinates are WGS 84. A find lies within its radius 95 times in 100, unless it has moved.',
        "Those that were marked right come first.</p>",
        '<div class="finds">',
        *(_card(search, find) for find in sorted(kept, key=lambda find: find.verdict != "right")),
        "</div></html>\n",
    ]
    return "\n".join(parts).encode()


def totals(search: Search, finds: Sequence[Find]) -> str:
    right, wrong = (sum(find.verdict == verdict for find in finds) for verdict in ("right", "wrong"))
    words = _count(len(finds) - wrong, "find")
    if right or wrong:
        words += f" ({right} marked right, {len(finds) - right - wrong} not checked; {wrong} more marked wrong)"
    # A link or a log of tracks does not say which ground was searched.
    return f"{words}; {_area(search.coverage.area)} searched" if search.frames else words


def alerts(search: Search, finds: Sequence[Find]) -> Iterator[str]:
    """What must not be overlooked."""
    if missed := sum(trouble.frames for trouble in list(search.unsearched.values())):
        yield f"{missed} of {_count(search.frames, 'frame')} did not add to the searched ground."
    if search.notes:
        yield "Some of the footage is missing from this report."
    if search.detections and not search.tracks():
        yield f"There were {_count(search.detections, 'detection')}, but none was seen long enough to be a find."
    if unplaced := sum(not find.summary.position for find in finds):
        yield f"No position for {_count(unplaced, 'find')}."
    if rough := sum(find.summary.ground == CAMERA for find in finds):
        yield f"Only the camera's own place is known for {_count(rough, 'find')}."


def _map(search: Search, finds: Sequence[Find]) -> Iterator[str]:
    path = [list(leg) for leg in list(search.path)]
    if drawing := map_of(search.coverage.polygons(), path, [find.summary for find in finds]):
        yield f"<figure>{drawing}<figcaption>Green ground was searched, and white was not. The dashed line is the"
        yield "camera's path. A red number was marked right, and a dotted circle is a find's radius."
        yield "</figcaption></figure>"


def _unsearched(search: Search) -> Iterator[str]:
    if troubles := list(search.unsearched.items()):
        yield "<table><tr><th>Frames<th>Why<th>Which"
        for cause, trouble in troubles:
            why = CAUSES.get(cause, f"The detector's status was {cause}")
            yield f"<tr><td>{trouble.frames}<td>{_text(why)}<td>{_text(_stretches(trouble))}"
        yield "</table>"
    lines = list(search.notes)
    if gaps := [area for area in search.coverage.gaps if area >= _LEAST_GAP]:
        lines.append(f"The searched ground encloses {_count(len(gaps), 'gap')}, of {_area(sum(gaps))} in all.")
    lines += [f"In part of some frames: {CAUSES.get(cause, cause).lower()}." for cause in sorted(search.limits)]
    if not search.frames:
        lines.append("No record of the frames was at hand, so this report cannot say which were blind.")
    size = f"an object of {search.target_size:g} m" if search.target_size else "a person"
    lines.append(
        f"Ground counts as searched where {size} in the open was large enough in the picture to be found. "
        "Whatever was under trees or a roof was not seen, and the detector can miss what was."
    )
    yield f"<ul>{''.join(f'<li>{_text(line)}' for line in lines)}</ul>"


def _stretches(trouble: Trouble) -> str:
    spans = [first if first == last else f"{first} to {last}" for first, last in trouble.stretches]
    return ", ".join(spans) + " and more" * trouble.more


def _card(search: Search, find: Find) -> str:
    summary = find.summary
    tracks = sorted(find.tracks, key=lambda track: (track.verdict == "wrong", -track.score))
    pictures = [picture for track in tracks if (picture := search.pictures.get(track.id))][:_MOST_VIEWS]
    views = "".join(f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(each).decode()}">' for each in pictures)
    place, lines = "No position", []
    if position := summary.position:
        place = f"{position.lat:.6f}, {position.lon:.6f}"
        rough = ", around the camera's own place" if position.ground == CAMERA else ""
        lines += [f"{_minutes(position.lat, 'NS')} {_minutes(position.lon, 'EW')}"]
        lines += [f"Radius {position.radius:g} m{rough}" + ". It was moving" * summary.travelled]
    lines += [_time(summary, search.clocks.get(tracks[0].id)), summary.name or ""]
    lines += [f"{_count(find.sightings, 'sighting')}, score {summary.score:.2f}"]
    verdict = "marked right" if find.verdict else "not checked"
    return (
        f'<div class="find {find.verdict or ""}" id="find-{find.number}"><div class="views">{views}</div><div>'
        f'<h3>{find.number}. {_text(summary.label)}, {verdict}</h3><p class="place">{place}</p>'
        f"{''.join(f'<p>{_text(line)}</p>' for line in lines if line)}</div></div>"
    )


def _time(track: Track, clock: float | None) -> str:
    date = f"{_date(track.utc)} UTC" if track.utc else f"{_date(clock)} by the camera's clock" if clock else ""
    return ", ".join(filter(None, [date, f"{moment(track.last)} into the footage" if track.since is None else ""]))


def _period(search: Search) -> str:
    if not search.period:
        return ""
    first, last = map(_date, search.period)
    return f"{first} to {last.removeprefix(first[:11])} UTC"


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(min(max(seconds, 0), 2e11), timezone.utc).strftime("%Y-%m-%d %H:%M:%S")


def _minutes(angle: float, sides: str) -> str:
    """Degrees and decimal minutes, as they are read out over the radio."""
    degrees, thousandths = divmod(round(abs(angle) * 60_000), 60_000)
    return f"{sides[angle < 0]} {degrees}° {thousandths / 1000:06.3f}'"


def _area(area: float) -> str:
    return f"{area / 1e6:.2f} km²" if area >= 1e6 else f"{area / 1e4:.2f} ha" if area >= 1e4 else f"{area:.0f} m²"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _text(words: str) -> str:
    return escape(printable(words))
