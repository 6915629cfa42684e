"""What a column's title says: its name, its unit, and whether it claims to be time or an index."""

import re

DAY = 86_400
SECONDS_IN = {
    word: seconds
    for words, seconds in {
        "ns nsec nsecs nanosec nanos nanosecond nanoseconds": 1e-9,
        "us μs usec usecs microsec micros microsecond microseconds": 1e-6,
        "ms msec msecs millis millisec millisecs millisecond milliseconds": 1e-3,
        "s sec secs second seconds": 1.0,
        "min minute minutes": 60.0,
        "h hr hour hours": 3600.0,
    }.items()
    for word in words.split()
}
TIME_NAME = re.compile(r"time|stamp|elapsed|epoch|\bdate|zeit|temps\b|tiempo|tempo\b|tijd|millis|micros|seconds")
SHORT_TIME_WORDS = {"t", "ts", "utc", "unix", "tick", "ticks", "clock", "clk", *SECONDS_IN}
INDEX_NAME = re.compile(
    r"\b(index|idx|i|n|no|nr|num|number|id|row|record|samples?|seq|sequence|counter|frame|packet)\b"
)
UNIT = r"(?:[munµμkh]?(?:s|V|A|g|G|T|Hz|Pa|m|N|W|bar)|°?[CFK]|%|°|deg|rad|dps|rpm|ppm|dB|lux)(?:/[a-z]+(?:\^?2|²)?)?"
UNIT_WORD = re.compile(
    rf"{UNIT}|hh:mm.*|TS|RN|[µμu]S|(?i:(milli|micro)?(sec(ond)?s?|volts?|amp(ere)?s?)|deg(rees?)?[ _]?[CF]?|celsius"
    r"|[km]?ohms?|psi[ag]?|(mm|cm|in)(Hg|H2O)|[bgl]pm|slpm|counts?|lsb|a\.?u\.?|(no.?)?units?|unitless|none)"
)
LIKE_A_UNIT = re.compile(rf"{UNIT_WORD.pattern}|[(\[].*[)\]]|\S*[/°%²^]\S*(?<![)\]])|m/\(.*\)|-|(?i:raw)")
BRACKETS = re.compile(r"(.+?) ?[(\[（]([^()\[\]]*)[)\]）]")
REMARK = re.compile(r".*(: |[#=]|\d{4}|S/N).*")  # such as a serial number
ZONE = re.compile(r"(?:GMT|UTC) ?([+-])(\d\d?):?(\d\d)?")


def name_and_unit(title: str) -> tuple[str, str]:
    """From "x (mV)", "x, mV" or "x, mV (serial: 12)"."""
    if found := BRACKETS.fullmatch(title):
        return (
            name_and_unit(found[1]) if REMARK.fullmatch(found[2]) and not ZONE.match(found[2]) else (found[1], found[2])
        )
    name, _, unit = title.rpartition(", ")
    return (name, unit) if name and (LIKE_A_UNIT.fullmatch(unit) or ZONE.fullmatch(unit)) else (title, "")


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def seconds_east(title: str) -> int:
    """Of the time zone in a title such as "Date Time, GMT-05:00"."""
    found = ZONE.search(title)
    return int(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3] or 0)) if found else 0
