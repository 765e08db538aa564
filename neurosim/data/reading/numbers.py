"""Parsing of numbers and missing-value tokens in common locale formats."""

import re
from math import isfinite, nan

# Excel's error values, one line for each language.
_SPREADSHEET_ERRORS = """
#n/a #null! #div/0! #value! #ref! #name? #num! #spill! #calc! #error! #field! #blocked! #connect! #busy!
#nv #wert! #zahl! #bezug! #überlauf!
#valeur! #nom? #nombre! #nul!
#n/d #¡div/0! #¡valor! #¡ref! #¿nombre? #¡num! #¡núm! #¡nulo!
#valor! #nome? #núm! #nulo!
#valore! #rif! #nullo!
#n/b #deel/0! #waarde! #verw! #naam? #getal! #leeg!
#saknas! #division/0! #värdefel! #referens! #namn? #ogiltigt! #skärning!
#i/t #værdi! #reference! #navn? #verdi!
#puuttuu! #jako/0! #arvo! #viittaus! #nimi? #luku! #tyhjä!
#n/d! #dziel/0! #arg! #adr! #nazwa? #liczba! #zero!
#není_k_dispozici #dělení_nulou! #hodnota! #odkaz! #název? #číslo!
#hiányzik #zéróosztó! #érték! #hiv! #név? #szám! #nulla!
#yok #sayi/0! #değer! #başv! #ad? #sayi! #boş!
#н/д #дел/0! #знач! #ссылка! #имя? #число! #пусто!
#δ/υ #διαιρ./0! #τιμη! #αναφ! #ονομα? #αριθ! #κενο!
"""
# Missing in a column of any type.
ALWAYS_MISSING_TOKENS = frozenset({"?", "<na>", "\\n", *_SPREADSHEET_ERRORS.split()})
# Missing in number and date columns, but possibly a valid label in a categorical column.
MISSING_TOKENS = ALWAYS_MISSING_TOKENS | frozenset(
    {
        "na",
        "n/a",
        "n.a.",
        "n.a",
        "nan",
        "-nan",
        "nat",
        "null",
        "none",
        "nil",
        "missing",
        "n.d.",
        "k.a.",
        "н/д",
    }
    | {"-", "--", "---", "–", "—", "−", ".", "..", "...", "…", ":", "~"}
    | {"*" * length for length in range(1, 9)}
    | {"err:502", "err:503", "err:504", "err:523"}
)

_INTEGER = re.compile(r"[+-]?[0-9]{1,300}")
_UNAMBIGUOUS_DECIMAL = re.compile(r"-?(?:0\.[0-9]+|[0-9]{1,300}\.(?:[0-9]{1,2}|[0-9]{4,}))")
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₽₹₴₩₺]|zł|Kč|руб\.?|kr\.?|EUR|USD|GBP|CHF)"
_AFFIXED_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-]?) ?(?:{_CURRENCY} *)?(?P<inner>[-(]?)"
    rf"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?P<power>[eE][+-]?[0-9]{{1,3}})?"
    rf"(?: ?(?:(?P<percent>%)|{_CURRENCY}))?(?P<close>[-)]?)"
)
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY} *-|- *{_CURRENCY}")
MAGNITUDE_PATTERN = re.compile(
    r"(?P<head>.{0,40}[0-9]) ?(?P<suffix>[KkMmBb]|[Bb]n|mn|MM)(?P<tail>\)| ?[€£])?"
)
_MAGNITUDE_EXPONENTS = {"k": 3, "m": 6, "b": 9}
_POINT_DIGITS = re.compile(
    r"(?:[0-9]+|[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+|(?:[ '][0-9]{3})+)|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})"
    r"(?:\.[0-9]*)?|\.[0-9]+"
)
_TO_ASCII = str.maketrans("−–‐‑－\u00a0\u202f\u2009’０１２３４５６７８９．，％", "-----   '0123456789.,%")
_SWAP_POINT_AND_COMMA = str.maketrans(".,", ",.")
_STRIP_THOUSANDS = str.maketrans("", "", ", '")
# Digit strings that a float cannot preserve: leading zeros, or too many significant digits.
DIGIT_CODE_PATTERN = re.compile(r"0[0-9]+|[0-9]{15,}[1-9]0*")


def parse_number(text: str) -> tuple[float, float]:
    """Return `text` parsed with (a decimal point, a decimal comma); NaN where invalid."""
    if _UNAMBIGUOUS_DECIMAL.fullmatch(text):
        return float(text), nan
    if _INTEGER.fullmatch(text):
        return float(text), float(text)
    # A leading apostrophe is how spreadsheets mark a number stored as text.
    text = text.translate(_TO_ASCII).removeprefix("'") if len(text) < 100 else ""
    parts = _AFFIXED_NUMBER.fullmatch(text)
    if parts is None:
        return (0.0, 0.0) if "-" in text and _ACCOUNTING_ZERO.fullmatch(text) else (nan, nan)
    signs = f"{parts['open'] or ''}{parts['sign']}{parts['inner']}{parts['close']}"
    if signs not in ("", "+", "-", "()"):
        return nan, nan
    exponent = int((parts["power"] or "e0")[1:]) - (2 if parts["percent"] else 0)

    def parse_digits(digits: str) -> float:
        if not _POINT_DIGITS.fullmatch(digits) or (parts["power"] and "," in digits):
            return nan
        magnitude = float(f"{digits.translate(_STRIP_THOUSANDS)}e{exponent}")
        return nan if not isfinite(magnitude) else magnitude if signs in ("", "+") else -magnitude

    return parse_digits(parts["digits"]), parse_digits(parts["digits"].translate(_SWAP_POINT_AND_COMMA))


def parse_abbreviated_number(text: str) -> tuple[float, float]:
    """Like `parse_number`, but also accept a magnitude suffix, as in 96.9K, $1.74M and 2bn."""
    if not (match := MAGNITUDE_PATTERN.fullmatch(text)):
        return parse_number(text)
    exponent = _MAGNITUDE_EXPONENTS[match["suffix"][0].lower()]
    return parse_number(f"{match['head']}e{exponent}{match['tail'] or ''}")


def is_abbreviated_number(text: str) -> bool:
    return any(map(isfinite, parse_abbreviated_number(text)))


def is_number(text: str) -> bool:
    return any(map(isfinite, parse_number(text)))
