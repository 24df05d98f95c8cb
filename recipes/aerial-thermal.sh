#!/bin/sh
# Rebuilds the shipped `aerial-thermal` bundle from HIT-UAV's training frames: about 100 minutes on one core.
set -eu
faintsight train region "${FAINTSIGHT_DATA:?set it to the folder of public data sets}/hit-uav/train" \
    --fresh --steps 40000 --seed 0 \
    --credit "HIT-UAV: Suo et al., Scientific Data 10, 227 (2023), CC BY 4.0" \
    -o build/aerial-thermal.model --overwrite
faintsight export build/aerial-thermal.model -o edge/faintsight/bundles/aerial-thermal --overwrite
