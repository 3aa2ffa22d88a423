"""The numerals of numbered lists."""

_ROMAN = tuple(
    zip((1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1), "m cm d cd c xc l xl x ix v iv i".split(), strict=True)
)


def numeral(number: int, kind: str) -> str:
    """`kind` is how the list's first item is numbered, as in HTML: "1", "a", "A", "i" or "I"."""
    if kind.lower() not in ("a", "i") or not 0 < number < 4000:
        return str(number)
    if kind.lower() == "a":
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        text = ""
        for value, letters in _ROMAN:
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if kind.isupper() else text
