#!/bin/sh
# Rebuilds the shipped `aerial-thermal` bundle from HIT-UAV's training frames: about five hours on one core.
set -eu
frames="${FAINTSIGHT_DATA:?set it to the folder of public data sets}/hit-uav/train"
credit="HIT-UAV: Suo et al., Scientific Data 10, 227 (2023), CC BY 4.0"
faintsight train region "$frames" --fresh --steps 30000 --seed 0 --credit "$credit" -o build/first.model --overwrite
faintsight export build/first.model -o build/first --overwrite
# The first round has set the threshold. The held-out sequences hold many of the smallest people, so they now teach too.
faintsight train region "$frames" --from build/first --all-frames --steps 55000 --seed 1 -o build/last.model --overwrite
faintsight export build/last.model -o edge/faintsight/bundles/aerial-thermal --overwrite
