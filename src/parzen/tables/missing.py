"""The words for a missing value."""

import re

# Lower case. These mean nothing else in any column.
NEVER_A_LEVEL = frozenset(
    {"", "?", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "(null)", "<na>", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
    # A spreadsheet saves its errors in its own language.
    | {"#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#nom?", "#nombre!", "#n/b", "#waarde!", "#deel/0!", "#verw!"}
    | {"#n/d", "#valor!", "#valore!", "#rif!", "#nome?", "#¡div/0!", "#¡valor!", "#¡ref!", "#¡num!", "#¿nombre?"}
)
NAMES_LIKE_MISSING = frozenset({"Na", "Nan", "Nat", "nat", "NAT"})  # sodium, and people's names

# Among numbers and dates these are missing too, but "none" or "-" can be a real category.
NO_VALUE = NEVER_A_LEVEL | {"none", "nil", "missing", "unknown", ".", "..", "-", "--", "---", "\u2013", "\u2014"}

# So is any cell of punctuation alone, such as ":" or "***". This suits Python's regular expressions and polars'.
PUNCTUATION = "^[!-/:-@\\[-`{-~\u00a7\u00b7\u2010-\u2027\u2212 ]+$"


def is_gap_word(word: str) -> bool:
    """Whether it is missing, where the other values are numbers or dates."""
    return word.lower() in NO_VALUE or bool(re.match(PUNCTUATION, word))
