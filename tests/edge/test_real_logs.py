"""The logs that drones, their apps and their autopilots write, and the ways in which they mislead."""

import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink

import flights
from faintsight import Frame, InputError
from faintsight.geo.camera import focal_pixels
from faintsight.geo.flight_log import FlightLog, Footage
from faintsight.settings.geo import GeoSettings
from faintsight.sim.scene import Scene, render
from flights import HOME, metres
from fuzzing import damaged
from surveys import place


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(content, name="a.csv", seconds=20, among_others=False, **settings):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    flight = FlightLog(Path(name), GeoSettings(**settings), Footage(10.0, 10 * seconds, among_others=among_others))
    return lambda t: flight.at(Frame(None, round(10 * t), t))


def cues(*texts, step=1):
    return "".join(f"{n + 1}\n00:00:{n * step:06.3f} --> 00:00:59,000\n{text}\n\n" for n, text in enumerate(texts))


def rows(count=100, yaw=90.0):
    """East at 10 m/s, five times a second."""
    return [[n / 5, *map(float, place(0, 2 * n)), 80.0, -90.0, yaw] for n in range(count)]


def table(lines, header="t,lat,lon,height,gimbal_pitch,gimbal_yaw"):
    return "\n".join([header, *(",".join(map(str, line)) for line in lines)])


def worst(at, seconds=19):
    poses = {t: at(t)[0] for t in np.arange(0, seconds, 0.1)}
    return max(metres((pose.lat, pose.lon), place(0, 10 * t)) for t, pose in poses.items() if pose)


@pytest.mark.parametrize(
    ("text", "height", "gimbal"),
    [
        ("HOME(8.5000,47.1000) 2017.08.05 14:11:51\nGPS(8.5456,47.3977,16) BAROMETER:41.9", 41.9, None),
        ("GPS(8.5456,47.3977,16) Hb:41.9 Hs:1.9", 41.9, None),
        ("2022.06.21 16:06:17\nGPS(47.3977,8.5456,0.0M) BAROMETER:97.7M", 97.7, None),
        ("F/2.8, SS 30, ISO 260, GPS (8.5456, 47.3977, 17), D 221.21m, H 200.70m, H.S n/a", 200.7, None),
        (
            "GPS (8.545600, 47.397700, 15), HOME (8.5, 47.1, -57.98m), D 9.70m, H 85.80m, H.S 0.00m/s, "
            "F.PRY (2.7°, -7.0°, 110.1°), G.PRY (-24.5°, 0.0°, 110.5°)",
            85.8,
            (0, -24.5, 110.5),
        ),
    ],
    ids=["Mavic Pro", "Phantom 3", "Matrice 300", "Mavic Mini", "Phantom 4 RTK"],
)
def test_each_layout_of_subtitles(text, height, gimbal):
    at = opened(cues(text, text, text), "a.srt")
    for pose, _ in map(at, (0, 0.5, 2.9)):
        assert (pose.lat, pose.lon, pose.above_takeoff) == pytest.approx((*HOME, height))
        assert pose.gimbal == pytest.approx(gimbal)


@pytest.mark.parametrize(
    "zoomed",
    [
        "[focal_len: 160.00]",
        "[focal_len: 160.00] [dzoom_ratio: 4.00]",
        "[focal_len : 400] [dzoom_ratio: 40000, delta:0]",
    ],
)
@pytest.mark.parametrize("fov", [None, 45.8])
def test_a_clip_that_was_shot_wholly_zoomed_in(zoomed, fov):
    pose, _ = opened(cues(*[f"{zoomed} [latitude: 47.5] [longitude: 8.5]"] * 2), "a.srt")(0.5)
    assert focal_pixels(pose, GeoSettings(fov=fov), (512, 640)) == pytest.approx(4 * 757.7, rel=0.002)


@pytest.mark.parametrize("wrong", [[0], [50], [99], [50, 51], [10, 60]], ids=str)
@pytest.mark.parametrize("degrees", [1.5, 0.0006])
def test_a_glitch_of_the_gps_is_dropped(wrong, degrees, caplog):
    lines = rows()
    for number in wrong:
        lines[number][1] += degrees
    assert worst(opened(table(lines)), 20) < 0.1
    assert f"{len(wrong)} of its places" in caplog.text


def test_a_lone_wrong_time_height_or_heading_is_dropped():
    lines = rows()
    lines[20][0], lines[30][0], lines[40][3], lines[60][5] = 15.1, 1.1, 8000, 270
    at = opened(table(lines))
    assert worst(at) < 0.1
    assert (at(8)[0].above_takeoff, at(12)[0].gimbal[2] - at(12)[0].gimbal[0]) == pytest.approx((80, 90))


def test_a_fast_aircraft_a_sudden_turn_a_gap_and_a_sorted_sheet_are_no_glitch(caplog):
    fast = [[n, *map(float, place(0, max(n - 30, 0) * 70)), 80, -90, 90 if n < 40 else 270] for n in range(50)]
    pose, _ = opened(table(fast))(40)
    assert (pose.speed, pose.gimbal[2] - pose.gimbal[0]) == pytest.approx((70, 270), rel=0.01)
    assert worst(opened(table(np.random.default_rng(0).permutation(rows())))) < 0.1
    assert worst(opened(table(rows()[:20] + rows()[70:]))) < 0.1
    assert not caplog.text


def shifted(column, by):
    return [[value + by * (n >= 50 and c == column) for c, value in enumerate(line)] for n, line in enumerate(rows())]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table(shifted(0, -2.1)), "clock steps back from 9.8 to 7.9"),
        (table(rows() + [[t + 0.1, lat + 0.005, *rest] for t, lat, *rest in rows()]), "two flights"),
        (table(shifted(1, 0.005)), "jumps by 55. m at 10 s"),
        (table(rows(yaw=1.5708)), "gimbal_yaw .* may be in radians"),
        (table([[t, *HOME, 80, -1.57, 0] for t in range(5)]), "gimbal_pitch .* may be in radians"),
        (table([[t, *HOME, 80, -90, 2.356] for t in range(5)]), "gimbal_yaw .* may be in radians"),
        (table(rows(1)), "single row"),
        (table(shifted(0, 18)), "clock leaps from 9.8 to 28"),
    ],
    ids=range(8),
)
def test_what_would_give_a_confident_wrong_place_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        opened(text)


def test_small_angles_pass_with_their_unit_or_when_the_course_bears_them_out():
    header = "t,lat,lon,height,gimbal_pitch (deg),gimbal_yaw (rad)"
    assert opened(table(rows(yaw=1.5708), header))(1)[0].gimbal
    assert opened(table([[n, *map(float, place(9 * n, 0)), 80, -45, 1.57] for n in range(9)]))(1)[0].gimbal[2] < 2


APPS = {
    "Airdata": (
        "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet),altitude(feet),isVideo,"
        "gimbal_heading(degrees),gimbal_pitch(degrees),message",
        lambda t, on: [
            1000 * t,
            f"2026-05-31 10:00:{int(t):02}",
            *place(0, 10 * t),
            100,
            9,
            int(on),
            90,
            -60,
            '"a, b"',
        ],
    ),
    "Litchi": (
        "latitude,longitude,altitude(m),time(millisecond),datetime(utc),datetime(local),isTakingVideo,timestamp,"
        "gimbalPitchRaw,gimbalRollRaw,gimbalYawRaw",
        lambda t, on: [*place(0, 10 * t), 30.48, 1000 * t, "x", "x", int(on), 1780221600000 + 1000 * t, -600, 0, 900],
    ),
    "TXTlogToCSV": (
        "CUSTOM.updateTime,CUSTOM.isVideo,OSD.latitude,OSD.longitude,OSD.height [m],GIMBAL.pitch,GIMBAL.yaw",
        lambda t, on: [f"2026/05/31 10:00:{t:06.3f}", "Recording" * on, *place(0, 10 * t), 30.48, -60, 90],
    ),
}


def exported(app, *stretches):
    header, line = APPS[app]
    return table([line(t, any(a <= t < b for a, b in stretches)) for t in np.arange(0, 59, 0.25).tolist()], header)


@pytest.mark.parametrize("app", APPS)
def test_an_app_s_table_is_aligned_by_its_mark_of_the_recording(app):
    for stretches in [(30, 50)], [(2, 10), (30, 50)]:
        pose, utc = opened(exported(app, *stretches))(1)
        assert metres((pose.lat, pose.lon), place(0, 310)) < 0.05
        assert (pose.above_takeoff, *pose.gimbal, utc - 1780221600) == pytest.approx((30.48, 0, -60, 90, 31), abs=0.01)
    retyped = exported(app, (30, 50)).replace("Video", " video").replace(",0,", ",0.0,")
    assert opened(retyped)(1)[0] == pose
    twice = exported(app, (2, 22), (30, 50))
    assert opened(twice, start="2026-05-31 10:00:30")(1)[0] == pose
    for text, cause in (
        (twice, "not clear which"),
        (exported(app), "marks no"),
        (exported(app, (0, 20)), "begins after"),
    ):
        with pytest.raises(InputError, match=f"{cause}.*geo.start"):
            opened(text)
    with pytest.raises(InputError, match="not clear which"):
        opened(exported(app, (30, 50)), seconds=5, among_others=True)


def telemetry_log():
    codec, packets = mavlink.MAVLink(None, 1, 1), []
    for tick in range(100):
        where, attitude = flights.flown(tick / 10)
        for message in (
            flights.place_message(9000 + 100 * tick, where),
            flights.attitude_message(9000 + 100 * tick, attitude),
        ):
            packets.append(struct.pack(">Q", 1780221600_000000 + 100_000 * tick) + message.pack(codec, tick % 2))
    return b"".join(packets)


def dataflash():
    kinds = [
        (1, "POS", "QLLff", "<Qiiff", "TimeUS,Lat,Lng,Alt,RelHomeAlt"),
        (2, "ATT", "Qfff", "<Qfff", "TimeUS,Roll,Pitch,Yaw"),
        (3, "MNT", "QBfff", "<QBfff", "TimeUS,I,Roll,Pitch,YawE"),
    ]
    parts = [
        b"\xa3\x95\x80"
        + struct.pack("<BB4s16s64s", n, 3 + struct.calcsize(packing), *map(str.encode, (name, form, fields)))
        for n, name, form, packing, fields in kinds
    ]
    for tick in range(100):
        where, attitude = flights.flown(tick / 10)
        values = (*(round(1e7 * angle) for angle in where), 500, 100), attitude, (0, 0, -45, 10)
        for (n, _, _, packing, _), fields in zip(kinds, values, strict=True):
            parts.append(bytes([0xA3, 0x95, n]) + struct.pack(packing, 9_000_000 + 100_000 * tick, *fields))
    return b"".join(parts)


def ulog():
    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    topics = {
        "vehicle_global_position": "double lat;double lon;float alt;float eph;",
        "vehicle_attitude": "float[4] q;",
        "home_position": "double lat;double lon;float alt;",
    }
    parts = [b"ULog\x01\x12\x35\x01" + bytes(8)]
    parts += [message("F", f"{name}:uint64_t timestamp;{fields}".encode()) for name, fields in topics.items()]
    parts += [message("A", struct.pack("<BH", 0, n) + name.encode()) for n, name in enumerate(topics)]
    parts.append(message("D", struct.pack("<HQddf", 2, 1, *HOME, 400)))
    for tick in range(100):
        (where, attitude), stamp = flights.flown(tick / 10), 9_000_000 + 100_000 * tick
        parts.append(message("D", struct.pack("<HQddff", 0, stamp, *where, 500, 1)))
        parts.append(message("D", struct.pack("<HQ4f", 1, stamp, *np.roll(flights.turn(attitude).as_quat(), 1))))
    return b"".join(parts)


AUTOPILOTS = {"a.tlog": (telemetry_log, "2026-05-31 10:00:02"), "a.BIN": (dataflash, 11), "a.ulg": (ulog, 11)}


@pytest.mark.parametrize("name", AUTOPILOTS)
def test_an_autopilot_s_log(name, capfd):
    make, start = AUTOPILOTS[name]
    with pytest.raises(InputError, match=r"places run from .*geo\.start"):
        opened(content := make(), name)
    (pose, _), (where, attitude) = opened(content, name, start=start)(1.05), flights.flown(3.05)
    assert metres((pose.lat, pose.lon), where) < 0.05
    assert (pose.above_takeoff, *pose.attitude) == pytest.approx((100, *attitude), abs=0.02)
    assert pose.gimbal == pytest.approx((0, -45, 10) if name == "a.BIN" else None)
    for changed in damaged(content[:2000], 60):
        with suppress(InputError):
            pose, _ = opened(changed, name, start=start)(-1.9)
            assert not pose or abs(pose.lat) <= 90
    assert capfd.readouterr() == ("", "")


def test_a_damaged_stretch_of_an_onboard_log_is_named_once(caplog):
    content = dataflash()
    assert opened(content[:900] + bytes(500) + content[900:], "a.bin", start=11)(1)[0]
    assert caplog.text.count("are damaged") == 1


def test_a_log_that_is_cut_off_within_its_last_number_gives_no_wrong_heading():
    at = opened(table(rows(yaw=275.0))[:-4])
    assert at(19.8)[0].gimbal == pytest.approx(at(10)[0].gimbal)


LOGS = {
    "a.csv": table(rows(30)),
    "a.srt": cues(
        *(f"[latitude: {lat:.6f}] [longitude: {lon:.6f}] [rel_alt: 80.0]" for _, lat, lon, *_ in rows(30)), step=0.2
    ),
    **{f"{app}.csv": "\n".join(exported(app, (1, 7)).splitlines()[:33]) for app in APPS},
}


@pytest.mark.parametrize("name", LOGS)
def test_a_damaged_log_is_refused_in_one_line_or_stays_on_its_path(name):
    clean, outcomes = opened(LOGS[name], name, seconds=6), set()
    for content in damaged(LOGS[name].encode(), 60):
        try:
            at = opened(content, name, seconds=6)
        except InputError as error:
            outcomes.add("refused")
            assert "\n" not in str(error)
            continue
        for t in 0, 2, 5:
            if pose := at(t)[0]:
                outcomes.add("placed")
                assert metres((pose.lat, pose.lon), (clean(t)[0].lat, clean(t)[0].lon)) < 25, content
    assert "placed" in outcomes


def test_every_sample_log_gives_a_place(data):
    starts = {".tlog": 100, ".BIN": 82, ".ulg": 22}
    logs = [path for path in (data / "logs").rglob("*.*") if path.name != "mavic_air.SRT"]
    assert len(logs) > 20
    for path in logs:
        flight = FlightLog(path, GeoSettings(start=starts.get(path.suffix)), Footage(30.0, 600))
        assert flight.at(Frame(None, 1, 0.03))[0], path


@pytest.fixture
def clip():
    np.save(
        "clip.npy", [pixels for pixels, _ in render(Scene(width=96, height=64, objects=1, snr=25, frames=5, fps=10))]
    )
    return "run", "point", "clip.npy", "--fps", "10", "--tracks", "-"


def test_the_remedies_lead_from_the_camera_s_own_place_to_a_position(cli, clip):
    cue = "[latitude: 47.397700] [longtitude: 8.545600] [altitude: 50.0] [Drone: Yaw:90.0, Pitch:-9.0, Roll:1.0]"
    Path("clip.SRT").write_text(cues(cue, cue))
    result = cli(*clip).ok()
    assert [result.lines[-1][name] for name in ("lat", "lon", "ground")] == [*HOME, "camera"]
    remedies = {"geo.pitch": -90, "geo.mount": "level", "geo.fov": 40, "geo.ground_altitude": 0}
    assert all(words in result.err for words in ("camera's own place", *remedies))
    track = cli(*clip, *(f"--set={key}={value}" for key, value in remedies.items())).ok().lines[-1]
    assert (track["ground"], track["radius"] < 10) == ("stated", True)


def test_no_log_beside_the_footage_is_passed_over_in_silence(cli, clip):
    Path("May-31st-Airdata.csv").write_text(exported("Airdata", (30, 30.5)))
    Path("labels.csv").write_text("frame,x,y\n0,1,1\n")
    assert "May-31st-Airdata.csv is not used; if it is this footage's, give it as geo.log" in cli(*clip).ok().err
    Path("clip.srt").write_text(cues("[iso : 100]"))
    assert "clip.srt: has no cue with a latitude" in cli(*clip).ok().err
    Path("clip.srt").write_text(cues(*["[latitude: 47.5] [longitude: 8.5]"] * 2))
    Path("May-31st-Airdata.csv").rename("clip.csv")
    result = cli(*clip, "--set", "geo.fov=40").ok()
    assert result.lines[-1]["ground"] == "take-off"
    assert "clip.srt is not used" in result.err
