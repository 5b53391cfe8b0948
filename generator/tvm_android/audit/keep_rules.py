"""Checks a library's consumer rules for R8 and ProGuard."""

import re
from collections.abc import Iterator, Sequence

from tvm_android.audit.classes import JavaClass

_GLOBAL_OPTIONS = (
    "dontobfuscate dontoptimize dontshrink ignorewarnings repackageclasses flattenpackagehierarchy "
    "allowaccessmodification overloadaggressively optimizations optimizationpasses printmapping "
    "printseeds printusage printconfiguration applymapping obfuscationdictionary "
    "classobfuscationdictionary packageobfuscationdictionary renamesourcefileattribute "
    "injars outjars libraryjars include basedirectory"
)
_RULE = re.compile(
    r"-keep(?:classeswithmembers|classeswithmembernames|names)?(?P<modifiers>(?:\s*,\s*\w+)*)\s+[^{}-]*?\bclass\s+(?P<names>[\w.$*?]+)\s*\{(?P<members>[^}]*)\}"
)


def keep_rule_faults(rules: str, classes: Sequence[JavaClass]) -> Iterator[str]:
    rules = re.sub(r"#.*", "", rules)
    for option in re.findall(r"(?:^|\s)-(\w+)", rules):
        if option in _GLOBAL_OPTIONS.split():
            yield f"has -{option}, which would apply to the whole app"
    kept = [
        _pattern(rule["names"])
        for rule in _RULE.finditer(rules)
        if re.search(r"\bnative\b|<methods>|(^|;)\s*\*\s*;", rule["members"])
        and "allowobfuscation" not in rule["modifiers"]
    ]
    for java in classes:
        if java.has_native_methods and not any(pattern.fullmatch(java.name) for pattern in kept):
            yield f"does not keep {java.name} and its native methods, which JNI finds by name"


def _pattern(names: str) -> re.Pattern[str]:
    wildcards = {"**": ".*", "*": ".*" if names == "*" else "[^.]*", "?": "[^.]"}
    return re.compile(
        re.sub(r"\*\*|.", lambda part: wildcards.get(part[0], re.escape(part[0])), names)
    )
