#!/bin/sh
# Records a flight, replays it with two bundles, and compares them. Run it in an empty folder.
# Usage: sh compare_flight.sh [SOURCE [A [B]]]
set -e
source=${1:-sim:movers,width=192,height=160,frames=90,objects=3,snr=7}
a=${2:-point}
b=${3:-transient}

faintsight run "$a" "$source" --record flight --jsonl live.jsonl

# The first gives the live run's detections again, marked as replayed.
faintsight run "$a" flight --jsonl a.jsonl --tracks a.csv
faintsight run "$b" flight --jsonl b.jsonl --tracks b.csv

faintsight compare "$a" "$b" flight --report compared.html
