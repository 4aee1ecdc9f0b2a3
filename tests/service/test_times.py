from zoneinfo import ZoneInfo

import pytest

from trispectra.domain.times import parse_time
from trispectra_models.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-01T21:14:00Z",
        "2026-03-01t21:14:00.000z",
        " 2026-03-01 21:14Z ",
        "2026-03-01 21:14:00 UTC",
        "2026-03-01T22:14:00+01:00",
        "2026-03-01 22:14:00 +0100",
        "2026-03-01T16:14:00,0-05",
        "2026-03-01T21:14:00.000000000Z",
        "20260301T211400Z",
        "1772399640",
        "1772399640.0",
        "1.77239964E+09",
    ],
)
def test_spellings_of_one_moment_agree(text):
    assert parse_time(text, "since", None) == 1772399640 * 10**6


@pytest.mark.parametrize("text", ["2026-10-25T02:30", "2026-03-29T02:30"])
def test_a_local_time_that_came_twice_or_never_is_refused(text):
    with pytest.raises(InputError, match="clocks change"):
        parse_time(text, "since", ZoneInfo("Europe/Berlin"))


def test_a_compact_date_is_not_taken_for_epoch_seconds():
    with pytest.raises(InputError, match="no zone"):
        parse_time("20260301", "since", None)
