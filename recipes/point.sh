#!/bin/sh
# Rebuilds the shipped `point` bundle from IRSTD-1k's training frames, HIT-UAV's towns and simulation.
# It takes half an hour on one core.
# It continues the bundle of release 0.1.0, which that release's recipe made from IRSTD-1k and simulation.
set -eu
data="${FAINTSIGHT_DATA:?set it to the folder of public data sets}"
mkdir -p build/point-0.1.0
git archive 9148b47:edge/faintsight/bundles/point | tar -x -C build/point-0.1.0
faintsight train point "$data/irstd-1k/train" --background "$data/hit-uav/train" --from build/point-0.1.0 \
    --steps 50000 --seed 0 \
    --credit "HIT-UAV: Suo et al., Scientific Data 10, 227 (2023), CC BY 4.0" \
    -o build/point.model --overwrite
faintsight export build/point.model -o edge/faintsight/bundles/point --overwrite
