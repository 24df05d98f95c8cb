#!/bin/sh
# Rebuilds the shipped `transient` bundle, from simulation alone: empty scenes at three frame rates.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
empty=sim:noise,clutter=100,ground=0.3,width=192,height=192
faintsight train transient "$empty,fps=2000,frames=2600,noise=4,seed=101" "$empty,fps=30,frames=600,seed=102" \
    "$empty,fps=9,frames=400,bits=16,seed=103" --minutes 6 -o "$work/model"
faintsight export "$work/model" -o edge/faintsight/bundles/transient --overwrite
