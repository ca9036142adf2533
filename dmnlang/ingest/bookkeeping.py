"""The columns that survey tools add to an export, which describe the submission and are not answers."""

import re
from collections.abc import Mapping
from math import isfinite
from typing import NamedTuple

from dmnlang.data.column import Column
from dmnlang.data.normalization import normalize_text
from dmnlang.data.value_parsing import NOTATIONS, parse_date


class _ExportLayout(NamedTuple):
    """Patterns of column names, in lower case and without spaces."""

    signature: str
    """Names that identify the tool."""
    generic: str
    """Names that are bookkeeping only in that tool's export."""


_LAYOUTS = (
    _ExportLayout(  # Qualtrics
        r"recordeddate|responseset|duration\(inseconds\)|distributionchannel|userlanguage|recipient(lastname|firstname|email)",
        r"startdate|enddate|status|ipaddress|progress|finished|responseid|responsetype|timestamp|emailaddress"
        r"|external(data)?reference|location(latitude|longitude|accuracy)|q_(recaptchascore|totalduration|relevantid\w+)",
    ),
    _ExportLayout(  # SurveyMonkey
        r"collector_?id",
        r"respondent_?id|startdate|enddate|date_created|date_modified|(ip|email)_?address|(first|last)_?name"
        r"|customdata\d*|custom_\d+",
    ),
    _ExportLayout(  # LimeSurvey, with question codes or with question texts
        r"submitdate|lastpage|startlanguage",
        r"id|responseid|seed|token|accesscode|startdate|datestamp|ipaddr(ess)?|refurl|referrerurl|interviewtime"
        r"|date(submitted|started|lastaction)|totaltime|(group|question)time.*",
    ),
    _ExportLayout(  # KoboToolbox and ODK
        r"_uuid|_submission_time|_validation_status|_submitted_by|__version__|meta[/-](instanceid|rootuuid)",
        r"start|end|today|deviceid|username|phonenumber|simserial|subscriberid|audit(_url)?|submissiondate"
        r"|_id|_index|_notes|_status|_tags|(.+/)?_.+_(latitude|longitude|altitude|precision)",
    ),
    _ExportLayout(  # REDCap, with variable names or with labels
        r"redcap_(survey_identifier|repeat_instance)|surveyidentifier|surveytimestamp|complete\?(_\d+)?",
        r"\w+_(complete|timestamp)|repeatinstance",
    ),
)
_REDCAP_KEYS = re.compile(r"record_id|redcap_\w+|\w+___\d+")
_TIMESTAMP_NAMES = (
    *("timestamp", "marcatemporal", "horodateur", "zeitstempel", "carimbodedata/hora", "informazionicronologiche"),
    *("tijdstempel", "sygnaturaczasowa", "zamandamgası", "отметкавремени", "タイムスタンプ"),
)
"""The first column of Google Forms, which is in the language of the form's owner."""
_TIME_NAMES = re.compile("|".join(_TIMESTAMP_NAMES) + r"|(start|end)(date|time)|completiontime|lastmodifiedtime")
_SIGNATURES = re.compile("|".join([*(layout.signature for layout in _LAYOUTS), _REDCAP_KEYS.pattern]))


def find_bookkeeping_columns(columns: Mapping[str, Column], is_export: bool) -> set[str]:
    """Return the names of the bookkeeping columns. `is_export` is whether the header has a survey tool's rows."""
    keys = {name: name.lower().replace(" ", "") for name in columns}
    signature_keys = list(filter(_SIGNATURES.fullmatch, keys.values()))
    layouts = [layout for layout in _LAYOUTS if any(re.fullmatch(layout.signature, key) for key in signature_keys)]
    if any(map(_REDCAP_KEYS.fullmatch, signature_keys)):
        layouts.append(_LAYOUTS[-1])
    patterns = [re.compile(f"{layout.signature}|{layout.generic}") for layout in layouts]
    names = {name for pattern in patterns for name, key in keys.items() if pattern.fullmatch(key)}
    # REDCap codes a complete form as 2, which distinguishes its status from a question such as `treatment_complete`.
    names -= {
        name for name in names if name.endswith("_complete") and {"2", "Complete"}.isdisjoint(columns[name].texts)
    }
    # Google Forms and Microsoft Forms have no signature: the export starts with the times of submission.
    times = [name for name, key in keys.items() if _TIME_NAMES.fullmatch(key)]
    if not (is_export or layouts):
        times = [name for name in times if _has_clock_times(columns[name])]
        if len(times) == 1 and not (keys[times[0]] in _TIMESTAMP_NAMES and times[0] in list(keys)[:2]):
            times = []
    return names.union(times)


def _has_clock_times(column: Column) -> bool:
    cell = normalize_text(column.get_cell(0))
    return ":" in cell and any(isfinite(parse_date(cell, notation)) for notation in NOTATIONS[1:])
