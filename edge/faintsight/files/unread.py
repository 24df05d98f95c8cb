"""Formats that people bring and that are not read, each with a way to convert it."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from faintsight.core.errors import first_few
from faintsight.files.folders import name_of

_CAMERA_RAW = ".3fr .arw .cr2 .cr3 .crw .dng .gpr .iiq .nef .nrw .orf .pef .raf .rw2 .srw"
_KINDS = {
    _CAMERA_RAW: ("a camera's raw photo", "convert it to a 16-bit TIFF: dcraw_emu -4 -T FILE (from LibRaw)"),
    ".heic .heif .hif": ("a HEIF photo", "convert it: heif-convert FILE OUT.png (from libheif)"),
    ".jxl": ("a JPEG XL picture", "convert it: djxl FILE OUT.png"),
    ".seq .csq .fff": (
        "a FLIR sequence",
        "convert it to TIFFs with flirpy's split_seqs, or export it from FLIR's tools",
    ),
    ".ats .sfmov .ptw": ("a FLIR research recording", "export it as a TIFF stack from FLIR Research Studio"),
    ".is2 .is3": ("a Fluke thermal file", "export it as TIFF from Fluke's SmartView"),
    ".ravi": ("an Optris recording", "export it as TIFFs from PIX Connect"),
    ".cptv": ("a Cacophony thermal video", "read it with the cptv package, and save its frames with numpy.save"),
    ".braw .r3d .crm": ("a cinema camera's raw video", "export it as ProRes or TIFFs from DaVinci Resolve"),
    ".xisf": ("a PixInsight picture", "save it as FITS from PixInsight or Siril"),
    ".czi .lif .nd2": ("a microscope's file", "convert it: bfconvert FILE OUT.tif (from Bio-Formats)"),
    ".h5 .hdf5 .mat .nc .npz": ("a file of several arrays", "save the frames' array with numpy.save"),
    ".bag .db3": ("a ROS bag", "export its pictures to a folder"),
    ".raw .yuv": ("pixels without a header", "give them their shape and type in numpy, and use numpy.save"),
    ".7z .gz .rar .tar .tgz .zip": ("an archive", "unpack it first"),
    ".pdf": ("a PDF document", "take its pictures out: pdfimages -all FILE OUT"),
}
FORMATS = {suffix: kind for suffixes, kind in _KINDS.items() for suffix in suffixes.split()}
"""By ending: what it is, and the remedy."""
_NAMED = 3


def count_by_kind(paths: Iterable[Path], within: Path) -> list[str]:
    """A line for each ending, such as `2 .dng (a.DNG, b.DNG)`."""
    kinds: dict[str, list[Path]] = {}
    for path in paths:
        kind = "inner folder" if path.is_dir() else path.suffix.lower() or "without an ending"
        kinds.setdefault(kind, []).append(path)
    lines = []
    for kind, files in kinds.items():
        names = first_few((name_of(path, within) for path in files), _NAMED)
        advice = ": {}; {}".format(*FORMATS[kind]) if kind in FORMATS else ""
        lines.append(f"{len(files)} {kind}{'s' * (kind == 'inner folder' and len(files) > 1)} ({names}){advice}")
    return lines
