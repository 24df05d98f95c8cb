"""A network camera on loopback: mediamtx, and a thread that publishes simulated frames to it."""

import contextlib
import itertools
import json
import socket
import subprocess
import threading

import av

from faintsight.sim.scene import Scene, render

PASSWORD = "hunter2"
SCENE = Scene(width=160, height=128, frames=20, fps=10.0, objects=2, snr=40.0, speed=5.0, clutter=40.0)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class RtspCamera:
    def __init__(self, parts, folder):
        port = free_port()
        self.address = f"rtsp://pilot:{PASSWORD}@127.0.0.1:{port}/camera"
        self.server = None
        user = {"user": "pilot", "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
        config = {"logLevel": "error", "rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"]}
        config |= dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
        config |= {"authInternalUsers": [user], "paths": {"camera": {}}}
        (folder / "mediamtx.yml").write_text(json.dumps(config))
        self._command = [parts / "mediamtx/bin/mediamtx", folder / "mediamtx.yml"]
        self._closed = threading.Event()
        self._publisher = threading.Thread(target=self._keep_publishing, daemon=True)
        self._publisher.start()

    def start(self):
        self.server = subprocess.Popen(self._command)

    def kill(self):
        self.server.kill()
        self.server.wait()

    def close(self):
        self._closed.set()
        if self.server:
            self.kill()
        self._publisher.join(60)

    def _keep_publishing(self):
        pictures = [pixels for pixels, _ in render(SCENE)]
        while not self._closed.wait(0.2):
            with contextlib.suppress(av.FFmpegError, OSError):
                self._publish(pictures)

    def _publish(self, pictures):
        with av.open(self.address, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as output:
            options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "12", "g": "5"}
            stream = output.add_stream("libx264", int(SCENE.fps), options=options)
            stream.width, stream.height = SCENE.width, SCENE.height
            for index, pixels in enumerate(itertools.cycle(pictures)):
                frame = av.VideoFrame.from_ndarray(pixels, "gray")
                frame.pts = index
                output.mux(stream.encode(frame))
                if self._closed.wait(1 / SCENE.fps):
                    return
