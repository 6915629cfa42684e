"""Several files as one recording, and a recording fitted to a model."""

import json

import numpy as np
import pytest

from qcs_embed.errors import InputError
from qcs_embed.recording import ReadOptions, Recording, match, read

FIRST = "time (s),x (g),y (g)\n0,1,2\n0.5,3,4\n"


def folder(path, **files):
    for name, text in files.items():
        (path / f"{name}.csv").write_text(text)
    return read([path])


def test_folder_gives_a_segment_for_each_file_matched_by_name(tmp_path):
    (tmp_path / "README.txt").write_text("Two walks")
    recording = folder(tmp_path, run2=FIRST, run10="Y,X\n6,5\n")
    assert [segment.tolist() for segment in recording.segments] == [[[1, 2], [3, 4]], [[5, 6]]]
    assert (recording.names, recording.units, recording.sample_rate) == (("x", "y"), ("g", "g"), 2)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("x,y,z\n1,2,3\n", "3 channels"),
        ("x,w\n1,2\n", "lacks y"),
        ("x (mg),y (g)\n1,2\n", "x is in mg here and in g"),
        ("time (s),x,y\n0,1,2\n1,3,4\n", "1 Hz, and an earlier file at 2 Hz"),
    ],
)
def test_files_must_agree(tmp_path, other, message):
    with pytest.raises(InputError, match=f"b.csv: .*{message}"):
        folder(tmp_path, a=FIRST, b=other)


def test_nothing_to_read(tmp_path):
    for paths, message in ([], "No recording"), ([tmp_path], "holds no recording"), ([tmp_path / "a"], "no such file"):
        with pytest.raises(InputError, match=message):
            read(paths)


def test_match_picks_by_name(tmp_path):
    recording = match(folder(tmp_path, a="w,x (g),y (V),z\n1,2,3,4\n"), ["y", "W", "x"], 3, 100)
    assert (recording.segments[0].tolist(), recording.units) == ([[3, 1, 2]], ("V", "", "g"))
    assert "left out: z" in recording.summary()


def test_match_goes_by_position_if_either_side_has_no_names(tmp_path):
    named, unnamed = folder(tmp_path, a=FIRST), Recording.from_arrays([[1, 2]])
    assert match(named, None, 2, 2.02) is named
    assert match(unnamed, ["y", "x"], 2, None) is unnamed


@pytest.mark.parametrize(
    ("names", "count", "rate", "message"),
    [
        (None, 3, None, "2 channels, and the model has 3"),
        (["x", "z"], 2, None, "lacks z"),
        (None, 2, 2.048, "2.048 Hz"),
    ],
)
def test_match_refuses(tmp_path, names, count, rate, message):
    with pytest.raises(InputError, match=message):
        match(folder(tmp_path, a=FIRST), names, count, rate)


def test_description_spans_segments_and_is_json():
    recording = Recording.from_arrays(np.array([65535, 65535], np.uint16), np.array([0], np.uint16), sample_rate=10)
    assert json.loads(json.dumps(recording.describe())) == {
        "rows": 3,
        "channels": [{"name": "ch1", "min": 0, "max": 65535, "mean": 43690, "unit": ""}],
        "sample_rate": 10,
        "segments": 2,
        "start": None,
        "notes": [],
    }
    assert recording.summary() == "3 rows in 2 segments, 1 channel, 10 Hz"


@pytest.mark.parametrize(
    "arrays", [[], [[1, np.inf]], [np.ma.masked_equal([1, 2], 2)], [[[1, 2]], [1]], [["a"]], [np.ones((2, 257))]]
)
def test_arrays_get_the_same_checks(arrays):
    with pytest.raises(InputError):
        Recording.from_arrays(*arrays)


@pytest.mark.parametrize(
    ("title", "stamps", "starts", "dated"),
    [
        ("time (ms)", [500, 510, 520, 900, 910, 920], (0.5, 0.9), False),
        ("stamp", [1_700_000_000_000 + ms for ms in (0, 10, 20, 500, 510, 520)], (1.7e9, 1.7e9 + 0.5), True),
        ("when", [f"2023-11-14T23:13:{s}+01:00" for s in (20, 21, 22, 40, 41, 42)], (1.7e9, 1.7e9 + 20), True),
        ("when", [f"10:00:{s}" for s in (20, 21, 22, 40, 41, 42)], (36_020, 36_040), False),
        ("timestamp", [500, 510, 520, 900, 910, 920], (None, None), False),
    ],
)
def test_each_segment_has_the_time_of_its_first_row(tmp_path, title, stamps, starts, dated):
    (tmp_path / "a.csv").write_text(f"{title},x\n" + "".join(f"{stamp},1.5\n" for stamp in stamps))
    recording = match(read([tmp_path], ReadOptions(split_at_gaps=True)), ["x"], 1, None)
    assert (recording.starts, recording.dated) == (starts, dated)


def test_elapsed_time_is_never_mixed_with_dates(tmp_path):
    recording = folder(tmp_path, a=FIRST, b="time,x,y\n1700000000,1,2\n1700000000.5,3,4\n")
    assert (recording.starts, recording.dated) == ((None, 1.7e9), True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [1e308, np.finfo(float).max])
def test_description_of_the_largest_floats(tmp_path, value):
    recording = folder(tmp_path, a="x,y\n" + f"{value},1\n" * 49)
    assert recording.describe()["channels"][0]["mean"] == pytest.approx(value)


def test_arrays_take_starts():
    assert Recording.from_arrays([1], [2]).starts == (None, None)
    assert Recording.from_arrays([1], starts=[1.7e9]).dated
    assert not Recording.from_arrays([1], starts=[12]).dated
    with pytest.raises(InputError, match="for each array"):
        Recording.from_arrays([1], [2], starts=[0])
