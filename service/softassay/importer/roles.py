"""The headings that give a column a role, such as the time or the batch. Any other column holds values."""

import re

from softassay.config.fields import LOG_COLUMNS
from softassay.config.mapping import key_of

# These words make a time column that of sampling, or that of an analyser's measurement.
SAMPLING = r"sampl(?:e|ed|ing)|drawn?|collect(?:ed|ion)|taken|取样|采样"
MEASURING = r"analys(?:is|ed)|analyzed|completion|inject(?:ed|ion)?|acqui(?:red|sition)"
_OTHER_KINDS = (
    "process|elapsed|batch|culture|cultivation|run|fermentation|incubation|measurement|local|utc|gmt|发酵|培养"
)
_TIME_WORDS = r"date|time(?:stamp|point)?|age|duration|hours?|days?|minutes?|datum|(?:uhr)?zeit|时间|日期|周期"
_TIME_UNITS = r"h|hrs?|d|min|s|sec"
_KIND = f"(?:{SAMPLING}|{MEASURING}|{_OTHER_KINDS})"
_LABEL = r"(id|name|no|nr|number|#)?"
# Matched against a name's key.
ROLES = {
    "batch": rf"(batch|run|lot){_LABEL}|experiment|charge|批次|批号|批次号",
    "vessel": rf"(vessel|(bio)?reactor|ferment[eo]r|tank){_LABEL}|pioreactorunit|罐号|发酵罐|反应器",
    "sample": rf"sample{_LABEL}|well(id|name|no)|injectionname|proben(name|nr|nummer|id)|样品(编号|号|名称)?",
    "sample_type": r"sampletype",
    "replicate": r"(rep|replicate)(id|no|nr|number|#)?",
    "recipe": r"recipe|配方",
    "uncertain": r"uncertain",
    "after_feed": r"afterfeed",
    "name": (
        r"(tag|parameter|variable|analyte|signal|item|chemistry|test|compound|component)(name|id)?|name|位号|参数|项目"
    ),
    "value": r"value|result|concentration|amount|数值|值|结果",
    "unit": r"units?|uom|einheit|单位",
    "status": r"status|quality|状态|质量",
    "range": r"range",
    "dilution": r"dilution",
    "inoculation": r"inoculation(date)?time\d*(pv)?",
    **{name: key_of(name) for name in LOG_COLUMNS},
    "time": (
        rf"({_KIND}{{0,3}}|pdat|f)({_TIME_WORDS})((and|of)?({_TIME_WORDS}|{_KIND})){{0,3}}"
        rf"((since|after|post)inoc[a-z]*)?({_TIME_UNITS})?"
        r"|(sampled|drawn|collected)(at|on)|t|ts|eft|罐龄"
    ),
}
LABEL_ROLES = ("batch", "vessel", "sample", "replicate", "recipe")
LONG_ROLES = ("name", "value", "unit", "status", "range", "dilution")
# Where several columns have one role, these give way to the others.
_WEAKER = re.compile(r"experiment|(run|lot|well).*|sample(no|nr|number|#)")


def role_of(name: str) -> str | None:
    """The role of a column with this name. The remark in "Time (since inoculation)" is passed over."""
    key = key_of(re.sub(r"(?i)\((since|after|post)\b.*\)", "", name))
    return next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, key)), None)


def gives_way(name: str) -> bool:
    """Whether another column of the same role is preferred to one with this name."""
    return bool(_WEAKER.fullmatch(key_of(name)))
