"""Lists the objects that cross some footage, and says for how much of it the detector was blind.

python list_tracks.py [SOURCE [BUNDLE]]
"""

import sys
from collections import Counter

import faintsight

spec = sys.argv[1] if sys.argv[1:] else "sim:movers,width=192,height=160,frames=30,objects=3,snr=25"
statuses = Counter()
try:
    pipeline = faintsight.load(sys.argv[2] if sys.argv[2:] else "point")
    with faintsight.open_source(spec) as source:
        if not source.fps:
            sys.exit(f"{spec} has no frame rate, so nothing in it can be tracked")
        for _frame, report in pipeline.reports(source):
            statuses[report.status] += 1
            for track in report.tracks:
                if track.ended:
                    span = f"{track.first:.1f} to {track.last:.1f} s"
                    print(f"{track.track}: {track.label}, {span}, last at {track.x:.0f}, {track.y:.0f}")
except faintsight.InputError as error:
    sys.exit(str(error))
statuses += Counter(unreadable=len(source.skipped))
print("frames:", ", ".join(f"{count} {status}" for status, count in statuses.items()))
