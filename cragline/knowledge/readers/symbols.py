"""What icons and the characters of symbol fonts mean. In Symbol an "m" is a µ, and in Wingdings a "ü" is a tick."""

import re

#: Stands where a person sees a sign that cannot be named, so that "50 µg" never becomes "50 g".
UNKNOWN = "\ufffd"
#: Programs store a symbol font's characters at these code points.
PRIVATE = re.compile("[\uf020-\uf0ff]")

_SYMBOL_LOW = " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"
_SYMBOL_HIGH = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…||↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑"
#: The words in the names of icons that mean "no" and "yes". A blank or crossed "check box" is a no.
_ICONS = {
    "No": "no not cross times x xmark close cancel clear error false minus dash remove ban blank unchecked "
    "unavailable unsupported excluded",
    "Yes": "yes check check2 checkmark checked tick done ok true success included available supported",
}


def _by_code(typed: str, shown: str) -> dict[int, str]:
    return dict(zip(map(ord, typed), shown, strict=True))


_FONTS = {
    "symbol": dict(enumerate(_SYMBOL_LOW, 0x20)) | dict(enumerate(_SYMBOL_HIGH, 0xA0)) | _by_code("ñò", "⟩∫"),
    "wingdings": _by_code(" üûþýxoqr¨p§·lnuvwØŸ\x9f¡m«JKL(*CD", " ✓✗☑☒☒☐☐☐☐☐••••••••••○○★☺😐☹☎✉👍👎")
    | _by_code("ßàáâçèéêïðó", "←→↑↓←→↑↓⇐⇒⇔"),
    "wingdings2": _by_code(" OPQRST£*\x97", " ✗✓☒☑☒☒☐☐•"),
    "wingdings3": _by_code(" fghipqtu}", " ←→↑↓▲▼◀▶•"),
    "webdings": _by_code(" arcn=4", " ✓✗☐•••"),
    "marlett": _by_code(" abr", " ✓✓✗"),
}


def font_of(name: str | None) -> str | None:
    """The symbol font that a font's name stands for, as in "Wingdings 2" and "ABCDEF+SymbolMT"."""
    plain = re.sub(r"^.*\+|[\s'\"]|-?regular$|mt$", "", (name or "").lower())
    return plain if plain in _FONTS else None


def icon_meaning(names: str) -> str:
    """Whether an icon's names, such as "fa-check" or "cross.svg", say "Yes" or "No". Empty if they say neither."""
    words = set(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", names).lower()))
    return next((meaning for meaning, known in _ICONS.items() if words & set(known.split())), "")


def shown(text: str, font_name: str | None) -> str:
    """`text` as it looks in that font. Text in an ordinary font is unchanged."""
    if (font := font_of(font_name)) is None:
        return text
    codes = (ord(letter) & 0xFF if PRIVATE.match(letter) else ord(letter) for letter in text)
    return "".join(_FONTS[font].get(code, UNKNOWN) if 0x20 <= code <= 0xFF else chr(code) for code in codes)
