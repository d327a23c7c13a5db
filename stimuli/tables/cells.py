"""What the names and values in a trial table's cells mean."""

import difflib
import html
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from perceptlab.stimuli.stimulus import StimulusError

COLUMNS = ("stimulus", "category", "phase", "learn", "repeats")
ROLES = (*COLUMNS, "subject", "response", "rt", "order", "accuracy", "comparison")
BLANK_CELL = "(blank)"
MISSING = frozenset({"", "none", "null", "undefined", "na", "n/a", "nan", "[]"})
MAX_TRIALS = 1_000_000
SAME, DIFFERENT = "same", "different"

_YES = "yes y true t 1 ja wahr waar oui vrai sí si sim verdadero verdadeiro vero sant sand sann "
_YES += "tosi prawda pravda igaz doğru да истина 是 真 はい"
_NO = "no n false f 0 nein nee nej nei falsch onwaar non faux não falso falskt falsk usann "
_NO += "epätosi fałsz nepravda hamis yanlış нет ложь 否 假 いいえ"
# Compared in upper case, as spreadsheets write them; Turkish has no one lower case for I.
_BOOLEANS = dict.fromkeys(_YES.upper().split(), True) | dict.fromkeys(_NO.upper().split(), False)
ACCURACY = {word.casefold(): is_yes for word, is_yes in _BOOLEANS.items() if len(word) > 1}
ACCURACY |= dict.fromkeys(("1", "correct"), True)
ACCURACY |= dict.fromkeys(("0", "-1", "incorrect", "wrong"), False)

_INVISIBLE = "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_SYNONYMS = {"reps": "repeats", "repetitions": "repeats"}
_WORDS_OF_THEIR_OWN = {"phrase", "pause", "learner"}
_ROW_WITHIN_CELL = re.compile(
    r"[\r\n].*(\.[a-z]{3,4} *[,;\t|]|[,;\t|] *\Z)|\A[,;\t|].*[\r\n]", re.I
)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_IMAGE_TAG = re.compile(r"""<img\b[^<>]*?\bsrc\s*=\s*(["']?)([^"'<>]+?)\1(?=[\s>]|/>)""", re.I)
_FORMULA_ERROR = re.compile(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL|SPILL)!|NAME\?)")


def tidy(cell: str) -> str:
    """A cell's text without what a spreadsheet would not show."""
    cell = cell.replace("\u00a0", " ").strip().strip(_INVISIBLE).strip()
    guarded = re.fullmatch(r'="([^"]*)"', cell)  # how exports keep Excel from making 007 a number
    return unicodedata.normalize("NFC", guarded[1] if guarded else cell)


def column_key(cell: str) -> str:
    return unicodedata.normalize("NFKC", tidy(cell)).casefold()


def header_score(image_column: str, cells: Sequence[str]) -> int:
    """How many of the known columns a row names, or 0 without that of the images."""
    keys = set(map(column_key, cells))
    return len(keys & {*COLUMNS, image_column}) if image_column in keys else 0


def is_markup(cell: str) -> bool:
    return "<" in cell and bool(_TAG.search(cell))


def image_in(cell: str, is_labelled: bool = True) -> str:
    """The cell, or the file of its one `<img>`. With text and no answer, that is an instruction."""
    found = _IMAGE_TAG.findall(cell) if "<" in cell else ()
    if len(found) == 1 and (is_labelled or not _TAG.sub("", cell).strip()):
        return html.unescape(found[0][1])
    return cell


def is_screen(cell: str, is_labelled: bool, is_of_another_kind: bool) -> bool:
    """Whether a cell that leads to no file is something else than an image gone wrong."""
    if is_markup(cell) or re.fullmatch(r"\W+", cell):  # such as a fixation cross
        return True
    if re.search(r"\.\w{2,4}$|^\S*[/\\]\S*$", cell):
        return False
    is_no_name = cell.casefold() in MISSING or len(cell.split()) > 2
    return is_of_another_kind or (is_no_name and not is_labelled)


def answer_key(cell: str) -> str:
    """What is the same in F and f, 1.0 and 1, or ['f'] and f."""
    single = re.fullmatch(r"""\[\s*u?["']?([^"',]*)["']?\s*\]""", cell)
    return _without_zero_decimals(single[1] if single else cell).casefold()


def listed(names: Iterable[str], write: Callable[[str], str] = repr, most: int = 30) -> str:
    words = [write(name) for name in names]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def resembled_column(cell: str) -> str | None:
    key = column_key(cell)
    if key in _WORDS_OF_THEIR_OWN:
        return None
    close = difflib.get_close_matches(key, COLUMNS, n=1, cutoff=0.75)
    return close[0] if close else _SYNONYMS.get(key)


def check_known_cell(column: str, cell: str) -> None:
    """Refuse what would silently become a label. `cell` is not yet tidied."""
    if _FORMULA_ERROR.fullmatch(tidy(cell)):
        raise StimulusError(f"{column} is the spreadsheet error {tidy(cell)}. Mend its formula.")
    if re.search(r"[\r\n]", cell.rstrip()):
        raise StimulusError(
            f"{column} runs over several lines. Remove the line break, or a stray quotation mark."
        )


def check_other_cell(cell: str) -> None:
    """Refuse a cell that has swallowed rows, as between two ditto marks."""
    if _ROW_WITHIN_CELL.search(cell):
        raise StimulusError("a cell takes in the next row. Remove the stray quotation marks.")


def check_spelling(column: str, label: str, seen: dict[str, str]) -> None:
    """Refuse "Left" beside "left", which would be one more label. Codes like aB may differ."""
    key = " ".join(column_key(label).rstrip(".").split())
    if len(key) > 2 and seen.setdefault(key, label) != label:
        raise StimulusError(
            f"{column} is {label!r}, but {seen[key]!r} in an earlier row. Spell both alike, or "
            "give them clearly different names."
        )


def parse_learn(cell: str) -> bool | None:
    """None for an empty cell."""
    if not cell:
        return None
    try:
        return _BOOLEANS[_without_zero_decimals(cell).upper()]
    except KeyError:
        raise StimulusError(f"learn is {cell!r}. Write yes or no.") from None


def parse_repeats(cell: str) -> int:
    digits = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", "", _without_zero_decimals(cell or "1"))
    if re.fullmatch(r"\d{1,3}[.,]\d{3}", digits):
        raise StimulusError(
            f"repeats is {cell!r}, which may be thousands or a decimal. Write it as plain digits."
        )
    is_number = re.fullmatch(r"\+?\d+([.,]\d+)?([eE]\+?\d+)?", digits)
    count = float(digits.replace(",", ".")) if is_number else 0.0
    if not (count.is_integer() and 1 <= count <= MAX_TRIALS):
        raise StimulusError(f"repeats is {cell!r}. Write a whole number from 1 to {MAX_TRIALS:,}.")
    return int(count)


def parse_number(cell: str) -> float | None:
    """It may have a decimal comma, and PsychoPy may write it as a list of one."""
    try:
        value = float(unicodedata.normalize("NFKC", cell).strip("[]").replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in cell else None


def _without_zero_decimals(cell: str) -> str:
    # Exactly three zeros stay: 2.000 is two thousand in much of Europe.
    return re.sub(r"(?<=\d)[.,](0{1,2}|0{4,})$", "", unicodedata.normalize("NFKC", cell))
