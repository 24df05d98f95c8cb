#!/bin/sh
# From a labelling tool's export to a kit for a Raspberry Pi. Run it in an empty folder, with the `train` extra.
# Usage: sh labels_to_kit.sh LABELS [OPTIONS FOR TRAINING, such as --minutes 5]
set -e
labels=${1:?give a folder of pictures with COCO, YOLO, VOC or CVAT boxes}
shift

# It prints the score of each class on frames that it held out.
faintsight train region "$labels" -o mine.model "$@"
faintsight export mine.model -o mine

cat > board.toml <<'END'
camera.source = "/dev/video0"
link.udp = ["ground.local:5570"]
END
faintsight deploy kit --board pi-bookworm --bundle mine --config board.toml -o kit.tar
