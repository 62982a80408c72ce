"""The words for a missing value."""

# Lower case. These mean nothing else in any column.
NEVER_A_LEVEL = frozenset(
    {"", "?", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "(null)", "<na>", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
    # A spreadsheet saves its errors in its own language.
    | {"#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#nom?", "#nombre!", "#n/b", "#waarde!", "#deel/0!", "#verw!"}
    | {"#n/d", "#valor!", "#valore!", "#rif!", "#nome?", "#¡div/0!", "#¡valor!", "#¡ref!", "#¡num!", "#¿nombre?"}
)

# Among numbers and dates these are missing too, but "none" or "-" can be a real category.
NO_VALUE = NEVER_A_LEVEL | {"none", "nil", "missing", "unknown", ".", "..", "-", "--", "---", "\u2013", "\u2014"}
