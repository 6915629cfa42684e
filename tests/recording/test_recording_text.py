"""Delimited text as loggers, apps and spreadsheets write it."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qcs_embed.errors import InputError
from qcs_embed.recording import MAX_COLUMNS, MAX_LINE_BYTES, ReadOptions, read

FORMS = Path(__file__).parents[1] / "forms"
CLEAN = np.loadtxt(FORMS / "clean.csv", delimiter=",", skiprows=1)
VALUES = [[1.5, -2.25], [3.0, 4.5], [-0.5, 1200.75]]


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **options):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return read([tmp_path / "log.csv"], ReadOptions(**options))

    return load


def timed(title, stamps):
    return f"{title},x,y\n" + "".join(f"{stamp},{row % 3}.5,{row % 2}\n" for row, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    ("file", "names", "unit", "rate"),
    [
        ("clean.csv", "x,y,z", "", None),
        ("no-header.txt", "ch1,ch2,ch3", "", None),
        ("percent-comments.txt", "x,y,z", "", 100),
        ("phone-decimal-comma.csv", "X,Y,Z", "m/s^2", 100),
        ("phone-semicolon.csv", "X,Y,Z", "m/s^2", 100),
        ("scope.csv", "Kanal A,Kanal B,Kanal C", "µV", 100),
        ("serial-monitor.txt", "ch1,ch2,ch3", "", 100),
        ("terminal-capture.log", "x,y,z", "", None),
        ("two-time-columns.csv", "x,y,z", "", 100),
        ("units-row.csv", "x,y,z", "mV", 100),
    ],
)
def test_each_form_gives_the_clean_values(file, names, unit, rate):
    recording = read([FORMS / file])
    assert_allclose(recording.segments, [CLEAN])
    assert (",".join(recording.names), recording.units, recording.sample_rate) == (names, (unit,) * 3, rate)
    assert recording.named == (not names.startswith("ch1"))


def test_summary_says_what_was_read_and_what_was_not():
    assert read([FORMS / "percent-comments.txt"]).summary() == (
        "40 rows, 3 channels (x, y, z), 100 Hz; left out: Sample Index (index), Timestamp (time)"
    )
    assert read([FORMS / "terminal-capture.log"]).notes == ("cut-off last line dropped",)


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\r1.5\t-2.25\r3\t4.5\r-0.5\t1200.75\r",
        "a|b\n1.5|−2.25\n3|4.5\n−0.5|1200.75",
        "a,\tb\n1.5,\t-2.25\n3,\t4.5\n-.5,\t1.20075e3\n",
        "a b\n1,5 -2,25\n3 4,5\n-0,5 1200,75\n",
        "a (V)  b (V)\n1.5 -2.25\n3 4.5\n-0.5 1200.75\n",
        "sep=;\na;b\n1,5;-2,25\n3;4,5\n-0,5;1.200,75\n",
        'a,b\n"1,5","-2,25"\n3,"4,5"\n"-0,5","1 200,75"\n',
        'a,b\n1.5,-2.25\n3,4.5\n-0.5,"1,200.75"\n',
        "# a b\n1.5 -2.25\n3 4.5\n-0.5 1200.75\n",
        "Bench run,\nGain,2\n,\na,b\n1.5,-2.25\n,\n3,4.5\n-0.5,1200.75\nTotal,1203\nEnd of log\n",
        'a,b\n1.5,-2.25\n# a 5" fan, on, off\n\n3,4.5\na,b\n-0.5,1200.75\n\n\n',
        ",a,b,state\n0,1.5,-2.25,ok\n1,3,4.5,ok\n2,-0.5,1200.75,hot\n",
        "a,b\n(1.5, -2.25)\n(3, 4.5)\n(-0.5, 1200.75)\n",
        "a,b\n1.5,-2.25;\n3,4.5;\n-0.5,1200.75;\n",
        "a,b\n1.5 °C,-2.25%\n3 °C,4.5%\n-0.5 °C,1200.75%\n",
        "time a b\n2024-01-01 10:00 1.5 -2.25\n2024-01-01 10:01 3 4.5\n2024-01-01 10:02 -0.5 1200.75\n",
        "Sample,a,b,Start,Step\nSequence,Volt,Volt,-6e-3,1e-5\n0,1.5,-2.25,\n1,3,4.5,\n2,-0.5,1200.75,\n",
        "TIMESTAMP,RECORD,a,b\nTS,RN,V,%\n,,Avg,Max\n10:00,7,1.5,-2.25\n10:01,8,3,4.5\n10:02,9,-0.5,1200.75\n",
        "a:1.5,b:-2.25\na:3,b:4.5\na:-0.5,b:1200.75\n",
        "10:00:00.000 -> a=1.5 b=-2.25\n10:00:00.010 -> a=3 b=4.5\n10:00:00.020 -> a=-0.5 b=1200.75\n",
        "10:00:00.000 -> a,b\n10:00:00.000 -> 1.5,-2.25\n10:00:00.010 -> 3,4.5\n10:00:00.020 -> -0.5,1200.75\n",
        "a,b\n1.5,-2.25\n3,4.5\n-0.5,1200.75\n7.5,\0\0\0\0",
    ],
)
def test_layouts_give_the_same_values(load, text):
    recording = load(text)
    assert_allclose(recording.segments, [VALUES])
    assert recording.names == ("a", "b")


@pytest.mark.parametrize("first", ["25\n", "0,1\n", "booting...\n"])
def test_cut_off_row_or_numbered_header_is_no_data(load, first):
    recording = load(first + "1.5,-2.25\n3,4.5\n-0.5,1200.75\n")
    assert_allclose(recording.segments, [VALUES])
    assert not recording.named


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(load, encoding):
    recording = load("Höhe (µm),T (°C)\r\n1.5,20\r\n2.5,19\r\n", encoding)
    assert (recording.names, recording.units) == (("Höhe", "T"), ("µm", "°C"))


def test_unit_after_each_number_must_not_change(load):
    assert load("a,b\n1 V,5 mV\n3 V,2 mV\n").units == ("V", "mV")
    with pytest.raises(InputError, match="line 3, column b"):
        load("a,b\n1 V,5 mV\n3 V,2 V\n2 V,1 mV\n")


def test_oscilloscope_numbers_its_channels(load):
    recording = load(
        "x-axis,1,2\nsecond,Volt,Volt\n" + timed("", [f"{row}E-3" for row in range(-4, 4)]).split("\n", 1)[1]
    )
    assert (recording.rows, recording.names, recording.sample_rate) == (8, ("1", "2"), 1000)


def test_names_are_distinct_and_printable(load):
    assert load("acc (x),acc (y),v,v,a\x1bb\n1,5,3,4,5\n0,2,3,4,5\n").names == ("acc (x)", "acc (y)", "v", "v_4", "a b")


@pytest.mark.parametrize(
    ("text", "as_comma", "as_point"),
    [
        ("a;b\n1,234;7\n2,500;5\n", [1.234, 7], [1234, 7]),
        ("a;b\n1.234;7\n987;5\n", [1234, 7], [1.234, 7]),
        ("1,25\n0,05\n3,5\n", [1.25], [1, 25]),
    ],
)
def test_ambiguous_decimal_mark_needs_the_option(load, text, as_comma, as_point):
    with pytest.raises(InputError, match=r"line \d: 1[.,]2\d+ could be .* --decimal"):
        load(text)
    assert_allclose(load(text, decimal=",").segments[0][0], as_comma)
    assert_allclose(load(text, decimal=".").segments[0][0], as_point)


def test_missing_value_names_its_place_and_the_option():
    with pytest.raises(InputError, match=r"(?s)gap.csv: line 19, column y.*--split-at-gaps"):
        read([FORMS / "gap.csv"])
    before, between, after = read([FORMS / "gap.csv"], ReadOptions(split_at_gaps=True)).segments
    assert_allclose(before, CLEAN[:17])
    assert_allclose(between, CLEAN[18:29])
    assert_allclose(after, CLEAN[30:])
    assert read([FORMS / "gap.csv"], ReadOptions(columns=("x",))).rows == 40


@pytest.mark.parametrize(
    "row", ["1,NaN", "1,inf", "1,#N/A", "#DIV/0!,2", "1", "1,2,3,4", "1,2\0003", "reset", "1,True"]
)
def test_bad_row_is_a_gap(load, row):
    text = f"a,b\n5,2\n\n3,4\n{row}\n1,6\n7,8\n"
    with pytest.raises(InputError, match="line 5"):
        load(text)
    assert [part.tolist() for part in load(text, split_at_gaps=True).segments] == [[[5, 2], [3, 4]], [[1, 6], [7, 8]]]


@pytest.mark.parametrize(
    ("text", "line"), [("a\n1\n\n3\n2\n", 3), ("a\nn/a\n1\n3\n", 2), ("a,b\n" + "1,\n" * 1100 + "2,3\n", 2)]
)
def test_missing_values_are_not_mistaken_for_layout(load, text, line):
    with pytest.raises(InputError, match=f"line {line}, column"):
        load(text)


@pytest.mark.parametrize(
    ("title", "stamps", "rate"),
    [
        ("time_ms", range(500, 900, 20), 50),
        ("timeUs", range(0, 5000, 250), 4000),
        ("t [min]", range(20), 1 / 60),
        ("t", [row / 8 for row in range(20)], 8),
        ("timestamp", range(1_700_000_000_000, 1_700_000_000_400, 20), 50),
        ("timestamp", range(500, 900, 20), None),
        ("timestamp", [45_000 + row / 96 for row in range(20)], None),
        ("millis", [round(row * 1000 / 360) for row in range(361)], 360),
        ("millis", [0, 10, 20, 37, 40, *range(50, 200, 10)], 100),
        ("time", [f"10:00:0{row // 25}" for row in range(10, 110)], 25),
        ("time", ["23:59:58", "23:59:59", "00:00:00", "00:00:01"], 1),
        ("time", ["59:59.5", "1:00:00.0", "1:00:00.5"], 2),
        ("when", ["2024-03-31T01:59:59+01:00", "2024-03-31T03:00:00+02:00", "2024-03-31T03:00:01+02:00"], 1),
        ("when", ["01/02/2024 23:59:50", "02/02/2024 00:00:00", "02/02/2024 00:00:10"], 0.1),
        ("when", ["2/1/2024 11:59:50 PM", "2/2/2024 12:00:00 AM", "2/2/2024 12:00:10 AM"], 0.1),
        ("date,time", ["01.02.2024,23:59:50", "02.02.2024,00:00:00", "02.02.2024,00:00:10"], 0.1),
        ("Sample Index", [row % 256 for row in range(240, 280)], None),
    ],
)
def test_time_column_gives_the_rate(load, title, stamps, rate):
    recording = load(timed(title, stamps))
    assert (recording.names, len(recording.segments)) == (("x", "y"), 1)
    assert recording.sample_rate == (rate and pytest.approx(rate, rel=1e-4))


@pytest.mark.parametrize(
    ("title", "stamps"),
    [
        ("time (ms)", [*range(0, 120, 10), *range(130, 250, 10)]),
        ("time (ms)", [*range(0, 120, 10), *range(0, 120, 10)]),
        ("index", [*range(12), *range(15, 27)]),
    ],
)
def test_jump_in_time_is_a_gap(load, title, stamps):
    text = timed(title, stamps)
    with pytest.raises(InputError, match=r"(?s)line 14, column .*--split-at-gaps.*--ignore-time"):
        load(text)
    recording = load(text, split_at_gaps=True)
    assert [len(segment) for segment in recording.segments] == [12, 12]
    assert recording.sample_rate == (None if title == "index" else 100)
    assert len(load(text, ignore_time=True).segments) == 1


def test_newest_first_is_turned_round(load):
    recording = load("time (s),x\n3,30\n2,5\n1,10\n")
    assert (recording.segments[0].tolist(), recording.sample_rate) == ([[10], [5], [30]], 1)


def test_rising_signal_is_never_dropped_silently(load):
    for title in ("energy", "T (°C)"):
        recording = load(timed(title, range(10, 50, 2)))
        assert len(recording.names) == 3
        assert "rises evenly but was kept" in recording.summary()
    assert load(timed("rise_time", [3, 1, 4, 1, 5, 9, 2, 6])).names == ("rise_time", "x", "y")
    bare = timed("", range(10, 50, 2)).split("\n", 1)[1]
    assert "left out: column 1 (time)" in load(bare).summary()
    assert load(bare, columns=("1", "2")).segments[0][1].tolist() == [12, 1.5]


@pytest.mark.parametrize(
    ("line", "rate"), [("# fs = 2.5 kHz", 2500), ("Sampling rate (Hz),250", 250), ("# fs = 16 g", None)]
)
def test_stated_rate(load, line, rate):
    assert load(f"{line}\na,b\n1,2\n0,4\n").sample_rate == rate


def test_sample_rate_option_overrules_the_file_and_says_so():
    recording = read([FORMS / "scope.csv"], ReadOptions(sample_rate=50))
    assert (recording.sample_rate, recording.notes[-1]) == (50, "--sample-rate overrules the file's 100 Hz")


def test_columns_by_name_or_position():
    recording = read([FORMS / "phone-semicolon.csv"], ReadOptions(columns=("z", "2", "Y (m/s^2)")))
    assert_allclose(recording.segments, [CLEAN[:, [2, 0, 1]]])
    assert (recording.names, recording.sample_rate) == (("Z", "X", "Y"), 100)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no numbers"),
        ("a,b\n", {}, "no numbers"),
        ("\x7fELF" + "\0\0\x011" * 20, {}, "not text"),
        ("a,b\n1,2,3\n4,5,6\n", {}, "line 1 has 2 names, but the rows have 3 values"),
        ("a,b\n1,2\n", {"columns": ("c",)}, "no column 'c'.*a, b"),
        ("a,b\n1,2\n", {"columns": ("0",)}, "from 1 to 2"),
        ("a,b\n1,2\n", {"columns": ("a", "1")}, "twice"),
        ("a,b\n1,on\n", {"columns": ("b",)}, "holds no numbers"),
        ("a,b\n1,2\n", {"sample_rate": 0}, "positive"),
        ("a,b\n1,2\n", {"decimal": ";"}, "decimal mark"),
    ],
)
def test_refusals(load, text, options, message):
    with pytest.raises(InputError, match=message):
        load(text, **options)


def test_limits_hold_at_their_edge(load):
    assert len(load(f"{'7,' * (MAX_COLUMNS - 1)}7\n" * 2).names) == MAX_COLUMNS
    with pytest.raises(InputError, match="257 columns"):
        load(f"{'7,' * MAX_COLUMNS}7\n" * 2)
    assert load(f"1,2\n{'#' * MAX_LINE_BYTES}\n3,4\n").rows == 2
    with pytest.raises(InputError, match="longer than the limit"):
        load(f"1,2\n{'#' * (MAX_LINE_BYTES + 1)}\n3,4\n")
