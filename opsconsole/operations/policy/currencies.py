import re
from collections.abc import Iterator

from opsconsole.text.folding import folded
from opsconsole.tools import Json, JsonValue

NAMES = re.compile(r"currenc|ccy|para.?birim|d[oö]v[iı]z", re.IGNORECASE)
# ISO 4217, to recognise a currency under an argument of any other name.
CODES = re.compile(
    "AED|AFN|ALL|AMD|AOA|ARS|AUD|AWG|AZN|BAM|BBD|BDT|BGN|BHD|BIF|BMD|BND|BOB|BRL|BSD|BTN|BWP|BYN|BZD|CAD|CDF|CHF|CLP|"
    "CNY|COP|CRC|CUP|CVE|CZK|DJF|DKK|DOP|DZD|EGP|ERN|ETB|EUR|FJD|FKP|GBP|GEL|GHS|GIP|GMD|GNF|GTQ|GYD|HKD|HNL|HTG|HUF|"
    "IDR|ILS|INR|IQD|IRR|ISK|JMD|JOD|JPY|KES|KGS|KHR|KMF|KPW|KRW|KWD|KYD|KZT|LAK|LBP|LKR|LRD|LSL|LYD|MAD|MDL|MGA|MKD|"
    "MMK|MNT|MOP|MRU|MUR|MVR|MWK|MXN|MYR|MZN|NAD|NGN|NIO|NOK|NPR|NZD|OMR|PAB|PEN|PGK|PHP|PKR|PLN|PYG|QAR|RON|RSD|RUB|"
    "RWF|SAR|SBD|SCR|SDG|SEK|SGD|SHP|SLE|SOS|SRD|SSP|STN|SVC|SYP|SZL|THB|TJS|TMT|TND|TOP|TRY|TTD|TWD|TZS|UAH|UGX|USD|"
    "UYU|UZS|VES|VND|VUV|WST|XAF|XCD|XCG|XOF|XPF|YER|ZAR|ZMW|ZWG"
)
LONGEST = 100


def of(arguments: Json, amount: str) -> frozenset[str]:
    """The currencies of the amounts at this path. The empty string stands for an amount that names none."""
    return frozenset(_found(arguments, amount.split("."), []))


def code(value: JsonValue) -> str:
    return "" if value is None else folded(str(value)).upper()[:LONGEST]


def _found(value: JsonValue, path: list[str], outer: list[str]) -> Iterator[str]:
    """An amount is in the currency that stands beside it, or else in that of the nearest object around it."""
    if isinstance(value, list):
        for item in value:
            yield from _found(item, path, outer)
    elif path and isinstance(value, dict):
        yield from _found(value.get(path[0]), path[1:], _named_in(value, path[0]) or outer or _codes_in(value))
    else:
        yield from outer or [""]


def _named_in(values: Json, amount: str) -> list[str]:
    """The currencies that an object names. If it is unclear which argument is the currency, all count."""
    named = {name: code(value) for name, value in values.items() if NAMES.search(name) and name != amount}
    named = {name: each for name, each in named.items() if each}
    plain = named.get(f"{amount}_currency") or named.get("currency")
    return [plain] if plain else list(named.values())


def _codes_in(values: Json) -> list[str]:
    return [each for each in values.values() if isinstance(each, str) and CODES.fullmatch(each)]
