#!/bin/sh
# Rebuilds the shipped `point` bundle from IRSTD-1k's training frames and simulation.
set -eu
faintsight train point "${FAINTSIGHT_DATA:?set it to the folder of public data sets}/irstd-1k/train" \
    --steps 8000 --seed 0 \
    --credit "IRSTD-1k: Zhang et al., CVPR 2022 (MIT licence)" \
    -o build/point.model --overwrite
faintsight export build/point.model -o edge/faintsight/bundles/point --overwrite
